//! Providers through cluster-api-operator. It is handed each release as a ConfigMap, so it downloads nothing.

mod checks;
mod declaration;
mod delegation;
mod operated;
mod presence;
mod readiness;
mod removal;

pub(super) use checks::{check, entries};
pub(super) use delegation::Delegation;
pub(super) use operated::merged;
pub use operated::{
    GROUP, Operated, all_installed, all_known, all_visible, is_provider, known, read,
};
pub(super) use presence::OperatorPresence;
pub use readiness::{controllers_of, verdict};
pub(super) use removal::{OperatorLeftovers, Withdrawal};
