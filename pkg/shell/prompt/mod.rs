//! Commands over the tree, typed at a terminal or read from a script.

mod commands;
mod complete;
mod editor;
mod grammar;
mod history;
mod keyboard;
mod repl;
mod script;
mod words;

pub use grammar::InitOptions;
pub use repl::{converse, run_script};
