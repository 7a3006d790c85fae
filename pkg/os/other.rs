//! Enough for the verbs that Porter runs on the author's machine. Steps that reach a cluster need Unix.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

use super::private_folder::{self, CANDIDATES};

pub fn become_janitor_if_asked() {}

/// # Safety
///
/// As on Unix, the process must have no other thread.
pub unsafe fn keep_to_built_in_lookups() {}

pub fn supervise() -> io::Result<()> {
    Ok(())
}

pub fn divert_signals(_takes: impl Fn(i32) -> bool + Send + Sync + 'static) {}

pub fn clean_up() {
    private_folder::remove(&CANDIDATES);
}

pub fn tie_to_this_process(_command: &mut Command) {}

pub fn hand_over(command: &mut Command) -> io::Error {
    clean_up();
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

pub fn is_private_folder(path: &Path) -> bool {
    path.is_dir()
}

pub fn user_id() -> u32 {
    0
}

pub fn set_mode(_file: &File, _mode: u32) -> io::Result<()> {
    Ok(())
}

pub fn through_socket(
    _path: std::path::PathBuf,
) -> io::Result<fn() -> std::future::Ready<io::Result<tokio::net::TcpStream>>> {
    let problem = crate::error::Problem::new("reaching a cluster needs Linux or macOS")
        .hint("run this step in the bundle's image");
    Err(io::Error::other(problem))
}
