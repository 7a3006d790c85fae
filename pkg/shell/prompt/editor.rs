//! The user's own editor, on a private copy of a text.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::error::Problem;
use crate::os;

const HINT: &str =
    "set `VISUAL` or `EDITOR` to an editor that waits, such as `nano` or `code --wait`";

pub fn chosen() -> Option<String> {
    let mut set = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
    set.find(|command| !command.trim().is_empty())
}

/// What the file holds when the editor ends.
pub async fn edit(command: &str, name: &str, text: &str, input: Stdio) -> Result<Vec<u8>> {
    let words = shlex::split(command).unwrap_or_default();
    let (program, arguments) = words
        .split_first()
        .with_context(|| Problem::new(format!("`{command}` is not a command")).hint(HINT))?;
    let folder = tempfile::tempdir_in(os::private_folder()?)?;
    let file = folder.path().join(format!("{name:.200}.yaml"));
    os::write_file(&file, text.as_bytes(), 0o600)?;
    // Unlike other children, it stays in the terminal's process group, or it could not read from there.
    let mut editor = tokio::process::Command::new(program);
    editor
        .args(arguments)
        .arg(&file)
        .stdin(input)
        .kill_on_drop(true);
    let status = editor
        .status()
        .await
        .with_context(|| Problem::new(format!("cannot start the editor `{program}`")).hint(HINT))?;
    ensure!(
        status.success(),
        "the editor ended with {status}, so nothing was changed"
    );
    std::fs::read(&file).context("cannot read what the editor saved")
}
