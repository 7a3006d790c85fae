//! The line editor. It blocks, so it has a thread of its own.

use std::sync::mpsc;

use anyhow::{Context, Result};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{CompletionType, Config, Editor, Helper};
use tokio::sync::oneshot;

const HISTORY_LINES: usize = 1000;

/// Takes the line up to the cursor. Gives where the word starts, and what it could be.
pub type Completion = Box<dyn Fn(&str) -> (usize, Vec<String>) + Send>;

pub enum Typed {
    Line(String),
    Interrupted,
    Ended,
}

struct LineRequest {
    prompt: String,
    /// As opposed to an answer, which the arrow keys do not bring back.
    is_command: bool,
    reply: oneshot::Sender<rustyline::Result<String>>,
}

#[derive(Clone)]
pub struct Keyboard(mpsc::Sender<LineRequest>);

impl Keyboard {
    pub fn start(completion: Completion, history: Vec<String>) -> Result<Self> {
        let mut editor: Editor<TabKey, FileHistory> = Editor::with_config(config()?)?;
        editor.set_helper(Some(TabKey(completion)));
        for line in history {
            editor.add_history_entry(line)?;
        }
        let (sender, requests) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            for LineRequest {
                prompt,
                is_command,
                reply,
            } in requests
            {
                let line = editor.readline(&prompt);
                if let (Ok(line), true) = (&line, is_command) {
                    let _ = editor.add_history_entry(line);
                }
                let _ = reply.send(line);
            }
        })?;
        Ok(Self(sender))
    }

    pub async fn read(&self, prompt: String, is_command: bool) -> Result<Typed> {
        let (reply, line) = oneshot::channel();
        let _ = self.0.send(LineRequest {
            prompt,
            is_command,
            reply,
        });
        match line.await? {
            Ok(line) => Ok(Typed::Line(line)),
            Err(ReadlineError::Interrupted) => Ok(Typed::Interrupted),
            Err(ReadlineError::Eof) => Ok(Typed::Ended),
            Err(error) => Err(error).context("cannot read from the terminal"),
        }
    }
}

pub fn config() -> Result<Config> {
    let config = Config::builder().max_history_size(HISTORY_LINES)?;
    Ok(config.completion_type(CompletionType::List).build())
}

struct TabKey(Completion);

impl Completer for TabKey {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, words) = self.0(&line[..cursor]);
        let pair = |word: String| Pair {
            display: word.trim_end().into(),
            replacement: word,
        };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}

impl Hinter for TabKey {
    type Hint = String;
}

impl Highlighter for TabKey {}

impl Validator for TabKey {}

impl Helper for TabKey {}
