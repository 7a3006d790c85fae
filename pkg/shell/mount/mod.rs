//! The tree as a file system.

mod files;
mod inodes;
mod kernel;
mod point;

pub use point::mount;
