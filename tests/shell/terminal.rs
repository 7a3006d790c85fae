//! A real pseudo-terminal, typed on as a person would.

use crate::support::{Mixin, eventually_some};
use regex::Regex;
use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
pub const CTRL_U: &str = "\x15";
pub const UP: &str = "\x1b[A";

pub struct Terminal {
    child: Child,
    shown: Arc<Mutex<Vec<u8>>>,
    /// How much of the text has been looked at.
    seen: usize,
}

impl Terminal {
    /// Starts the mixin. It does not wait for a prompt.
    pub fn open(mixin: &Mixin, arguments: &str) -> Self {
        let line = format!("exec '{}' {arguments}", env!("CARGO_BIN_EXE_kubernetes"));
        let mut script = mixin.command(which::which("script").unwrap());
        script
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh")
            .args(["-qec", &line, "/dev/null"]);
        let mut child = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut output, shown) = (
            child.stdout.take().unwrap(),
            Arc::<Mutex<Vec<u8>>>::default(),
        );
        let screen = shown.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                screen.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self {
            child,
            shown,
            seen: 0,
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.child
            .stdin
            .as_mut()
            .unwrap()
            .write_all(keys.as_bytes())
            .unwrap();
        self
    }

    /// Types a line, and waits for its echo.
    #[track_caller]
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.press(&format!("{line}\r")).expect("\n");
        self
    }

    /// Enters a command, and gives what is shown up to the next prompt.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> String {
        self.enter(line).prompt()
    }

    #[track_caller]
    pub fn prompt(&mut self) -> String {
        self.wait_for(&Regex::new(r":/\S*> ").unwrap(), false)
    }

    /// Waits for `text`, and gives all that is new up to its end. A prompt that comes in its place fails the test.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        self.wait_for(&Regex::new(&regex::escape(text)).unwrap(), true)
    }

    #[track_caller]
    fn wait_for(&mut self, pattern: &Regex, is_before_prompt: bool) -> String {
        let prompt = Regex::new(r"\n[^\n]*:/\S*> $").unwrap();
        eventually_some(&format!("the terminal shows `{pattern}`"), || {
            let (has_ended, text) = (self.child.try_wait().unwrap().is_some(), self.text());
            let new = text.get(self.seen..)?;
            let Some(found) = pattern.find(new) else {
                let is_over = has_ended || (is_before_prompt && prompt.is_match(new));
                assert!(!is_over, "no `{pattern}` came");
                return None;
            };
            self.seen += found.end();
            Some(new[..found.end()].to_owned())
        })
    }

    /// All that was shown, without the terminal's control sequences.
    pub fn text(&self) -> String {
        let controls = Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]?|[\r\x07\x1b]").unwrap();
        controls
            .replace_all(&String::from_utf8_lossy(&self.shown.lock().unwrap()), "")
            .into_owned()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually_some("the shell ends", || self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal\n{}", self.text());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn assert_shows(shown: &str, text: &str) {
    assert!(shown.contains(text), "expected `{text}` in:\n{shown}");
}
