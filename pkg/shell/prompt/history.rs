//! The commands of earlier shells.

use std::path::PathBuf;

use anyhow::Result;
use rustyline::history::{FileHistory, History};

use super::keyboard;
use crate::object::secrets;
use crate::shell::tree::state_folder;

/// With the version of the format.
const FILE: &str = "history-v1";

pub struct CommandHistory {
    file: PathBuf,
    lines: FileHistory,
}

impl CommandHistory {
    pub fn load() -> Result<Self> {
        let (file, mut lines) = (
            state_folder()?.join(FILE),
            FileHistory::with_config(&keyboard::config()?),
        );
        // The first shell finds none.
        let _ = lines.load(&file);
        Ok(Self { file, lines })
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.iter().cloned().collect()
    }

    /// Only for a line that has worked: no command takes a secret, but what is pasted by mistake may be one.
    pub fn keep(&mut self, line: &str) -> Result<()> {
        if !line.contains('#') && secrets::mask(line) == line {
            self.lines.add(line)?;
            self.lines.append(&self.file)?;
        }
        Ok(())
    }
}
