//! The tree as a file system.

mod files;
mod inodes;
mod kernel;
mod point;
mod writing;

pub use point::mount;
