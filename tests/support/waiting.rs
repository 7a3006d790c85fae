//! Waiting for what happens in another process.

use std::time::{Duration, Instant};

/// Only a broken test waits this long, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Waits until `holds` is true. `description` finishes the sentence "waited in vain until".
#[track_caller]
pub fn eventually(description: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(description, || holds().then_some(()));
}

/// Waits until `find` gives something, and returns that.
#[track_caller]
pub fn eventually_some<T>(description: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(
            started.elapsed() < PATIENCE,
            "waited in vain until {description}"
        );
        std::thread::sleep(
            (started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(500)),
        );
    }
}
