//! References to container images: finding them, and pointing them elsewhere.

mod finder;
mod lines;
mod mention;
mod overrides;
mod packing;
mod reference;
mod relocation;
mod splice;
#[cfg(test)]
mod tests;

pub use finder::used_by;
pub use overrides::Images;
pub use reference::ImageRef;
pub use relocation::{DeclaredImage, Relocation, Relocator};
