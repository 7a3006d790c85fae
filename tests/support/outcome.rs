//! Running a program and asserting on what it did.

use super::eventually;
use super::waiting::PATIENCE;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// A program under way. Dropping it kills the program.
pub struct Running {
    child: Child,
    command: String,
    stdout: File,
    stderr: File,
}

impl Running {
    /// Starts `command` with `stdin` as all its input.
    pub fn start(command: &mut Command, stdin: impl AsRef<[u8]>) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let name = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        // Files, unlike pipes, never fill up, and a child that outlives the program cannot keep us waiting on them.
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command
            .stdin(Stdio::piped())
            .stdout(stdout.try_clone().unwrap())
            .stderr(stderr.try_clone().unwrap());
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start `{name}`: {error}"));
        let (mut pipe, input) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
        std::thread::spawn(move || pipe.write_all(&input));
        Self {
            child,
            command: name,
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Sends a signal such as `Signal::TERM` to the program alone, unless it has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            // The id stays the child's until we have waited for it.
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// What the program has printed so far, on both streams.
    pub fn printed(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_until_it_says(&mut self, text: &str) {
        eventually(&format!("`{}` says `{text}`", self.command), || {
            let (running, printed) = (self.is_running(), self.printed());
            assert!(
                running || printed.contains(text),
                "`{}` ended without `{text}`:\n{printed}",
                self.command
            );
            printed.contains(text)
        });
    }

    #[track_caller]
    pub fn wait(self) -> Outcome {
        self.wait_at_most(PATIENCE)
    }

    #[track_caller]
    pub fn wait_at_most(mut self, limit: Duration) -> Outcome {
        let started = Instant::now();
        while self.is_running() {
            assert!(
                started.elapsed() < limit,
                "`{}` does not end:\n{}",
                self.command,
                self.printed()
            );
            std::thread::sleep(Duration::from_millis(10));
        }
        let status = self.child.wait().unwrap();
        let (stdout, stderr) = (read(&self.stdout), read(&self.stderr));
        Outcome {
            command: self.command.clone(),
            code: status.code(),
            signal: status.signal(),
            stdout,
            stderr,
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// What a program did. The assertions chain, and show all of it when they fail.
#[derive(Clone)]
pub struct Outcome {
    command: String,
    /// None when a signal ended the program.
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(&self) -> Self {
        self.exits_with(0)
    }

    /// The program reported an error: it neither panicked nor died of a signal.
    #[track_caller]
    pub fn failure(&self) -> Self {
        let reported =
            self.code.is_some_and(|code| code != 0) && !self.stderr.contains("panicked at");
        self.check(reported, "a reported error")
    }

    #[track_caller]
    pub fn exits_with(&self, code: i32) -> Self {
        self.check(self.code == Some(code), &format!("exit code {code}"))
    }

    /// Standard output has `text`: data, and a line for each object's result.
    #[track_caller]
    pub fn prints(&self, text: &str) -> Self {
        self.check(self.stdout.contains(text), &format!("`{text}` on stdout"))
    }

    /// Standard error has `text`: notes, warnings and errors.
    #[track_caller]
    pub fn logs(&self, text: &str) -> Self {
        self.check(self.stderr.contains(text), &format!("`{text}` on stderr"))
    }

    /// Neither stream has `text`.
    #[track_caller]
    pub fn never_says(&self, text: &str) -> Self {
        self.check(!self.printed(text), &format!("no `{text}`"))
    }

    /// Standard output, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("expected JSON ({error}) from {self}"))
    }

    fn printed(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    fn check(&self, holds: bool, expected: &str) -> Self {
        assert!(holds, "expected {expected} from {self}");
        self.clone()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            command,
            code,
            signal,
            stdout,
            stderr,
        } = self;
        write!(
            f,
            "`{command}` (code {code:?}, signal {signal:?})\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
        )
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
