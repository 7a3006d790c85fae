//! The sprig functions that classes commonly use.
//!
//! Those that change a map in place (`set`, `unset`, `merge`) are left out, because values here are immutable.

mod arguments;
mod choices;
mod collections;
mod encodings;
mod formatting;
mod numbers;
mod patterns;
mod text;
mod versions;

pub use arguments::Function;
pub use formatting::ESCAPES;

pub fn functions() -> impl Iterator<Item = &'static (&'static str, Function)> {
    let families = [
        choices::FUNCTIONS,
        collections::FUNCTIONS,
        encodings::FUNCTIONS,
        formatting::FUNCTIONS,
        numbers::FUNCTIONS,
        patterns::FUNCTIONS,
        text::FUNCTIONS,
        versions::FUNCTIONS,
    ];
    families.into_iter().flatten()
}
