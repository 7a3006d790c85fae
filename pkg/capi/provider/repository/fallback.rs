//! For `vendor`: a provider's own URL, as the source of what the step's `repository` lacks.

use std::rc::Rc;

use anyhow::Result;
use tokio::sync::OnceCell;

use super::store::ReleaseStore;
use super::{Address, Hosts, Tree};

/// What becomes of a file that the step's `repository` lacks. One that it has is never taken from elsewhere.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Gaps {
    #[default]
    Refused,
    /// It comes from its own URL.
    Filled,
    /// The same, for the repository that is being written, which gains newer releases too.
    Extended,
}

pub struct Fallback {
    pub name: String,
    pub url: String,
    pub hosts: Rc<Hosts>,
    pub overrides: Option<Tree>,
    pub gaps: Gaps,
    /// Not before it is needed, since it may be out of reach.
    pub opened: OnceCell<ReleaseStore>,
}

impl Fallback {
    pub async fn open(&self, main_file: &str) -> Result<&ReleaseStore> {
        let open = async || {
            let address = Address::parse(&self.url, &self.hosts)?;
            ReleaseStore::open(
                &self.name,
                address,
                main_file.into(),
                self.overrides.clone(),
            )
            .await
        };
        self.opened.get_or_try_init(open).await
    }
}
