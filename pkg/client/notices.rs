//! What a connection has told the user, so that a thousand requests do not repeat it.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub struct Notices(Mutex<HashSet<String>>);

impl Notices {
    /// True only the first time.
    pub fn is_new(&self, text: &str) -> bool {
        let mut told = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        told.insert(text.to_owned())
    }
}
