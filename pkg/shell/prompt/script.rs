//! Commands from standard input, each line as it comes.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use crate::yaml::{self, limits};

const NAME: &str = "standard input";
const UTF_16_MARKS: [[u8; 2]; 2] = [[0xff, 0xfe], [0xfe, 0xff]];

pub fn piped_lines() -> io::Result<mpsc::Receiver<Result<String>>> {
    let (sender, lines) = mpsc::channel(1);
    std::thread::Builder::new().spawn(move || {
        while let Some(line) = next_line().transpose()
            && sender.blocking_send(line).is_ok()
        {}
    })?;
    Ok(lines)
}

/// UTF-16 comes as one piece, since its lines do not end in a byte.
fn next_line() -> Result<Option<String>> {
    let (mut input, mut bytes) = (
        io::stdin().lock().take(limits::SETTINGS_BYTES as u64 + 1),
        Vec::new(),
    );
    input
        .read_until(b'\n', &mut bytes)
        .context("cannot read standard input")?;
    if UTF_16_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        input
            .read_to_end(&mut bytes)
            .context("cannot read standard input")?;
    }
    yaml::check_settings_size(bytes.len(), NAME)?;
    (!bytes.is_empty())
        .then(|| yaml::decode(&bytes, NAME))
        .transpose()
}
