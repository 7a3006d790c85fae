//! Colour, on a terminal and unless `NO_COLOR` is set. Nothing is said by colour alone.

use std::io;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};

#[derive(Clone, Copy)]
pub struct Palette(ColorChoice);

impl Palette {
    pub const PLAIN: Self = Self(ColorChoice::Never);

    pub fn of_stdout() -> Self {
        Self(AutoStream::choice(&io::stdout()))
    }

    pub fn of_stderr() -> Self {
        Self(AutoStream::choice(&io::stderr()))
    }

    pub fn paint(self, style: Style, text: &str) -> String {
        if self.0 == ColorChoice::Never {
            return text.to_owned();
        }
        format!("{style}{text}{style:#}")
    }

    pub fn error(self) -> String {
        self.paint(AnsiColor::Red.on_default().bold(), "error:")
    }

    pub fn warning(self) -> String {
        self.paint(AnsiColor::Yellow.on_default().bold(), "warning:")
    }
}
