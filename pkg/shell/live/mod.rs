//! The management cluster as it is now. Each list is fetched when it is first needed, and kept fresh by a watch.

mod cache;
mod clusters;
mod link;
mod list;

pub use cache::ListCache;
pub use clusters::{INFRASTRUCTURE_PREFIX, OTHER};
pub use link::ManagementLink;
