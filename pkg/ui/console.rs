//! The two streams. Data goes to standard output and the rest to standard error, always in whole lines, because
//! Porter masks sensitive values only within one write. What goes to standard error is masked here.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use indicatif::ProgressBar;

use super::changes::{self, Tense};
use super::format::Format;
use crate::event::{Event, Reporter};
use crate::object::secrets;

/// Leaves a margin under the promised 10 s between lines.
const LONGEST_SILENCE: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(150);

/// Shows events as text.
pub struct Console {
    pub shows_debug: bool,
    /// As JSON, a plan is one document that follows the last step.
    pub format: Format,
}

impl Reporter for Console {
    fn report(&self, event: &Event<'_>) {
        match event {
            Event::Note(text) => line(text),
            Event::Warning(problem) => line(&format!(
                "{} {problem}",
                label("warning:", AnsiColor::Yellow)
            )),
            Event::Debug(text) if self.shows_debug => line(&format!("debug: {text}")),
            Event::Debug(_) => {}
            Event::Busy(id, description) => screen().show_activity(*id, description),
            Event::Idle(id) => screen().end_activity(*id),
            Event::Changed { change, is_pruning } => progress(&changes::done(change, *is_pruning)),
            Event::Kept(kept) => {
                let warning = label("warning:", AnsiColor::Yellow);
                line(&format!(
                    "{warning} {} is kept, since {}",
                    kept.id.qualified(),
                    kept.reason
                ));
            }
            Event::Applied(all) => progress(&(changes::summary(all, Tense::Past) + "\n")),
            Event::Planned(plan) if self.format == Format::Json => {
                plan.lead.iter().for_each(|text| line(text))
            }
            Event::Planned(plan) => progress(&changes::plan(plan)),
        }
    }
}

/// Writes data to standard output. A reader that has gone away is not an error.
pub fn data(text: impl AsRef<[u8]>) -> io::Result<()> {
    match screen().write(io::stdout(), text.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Output that cannot be written must not stop a step halfway, so [`check_output`] tells of it afterwards.
fn progress(text: &str) {
    if let Err(error) = data(text) {
        screen().failure.get_or_insert(error);
    }
}

/// Fails if an event could not be written.
pub fn check_output() -> io::Result<()> {
    screen().failure.take().map_or(Ok(()), Err)
}

pub fn error(message: impl Display) {
    line(&format!("{} {message}", label("error:", AnsiColor::Red)));
}

fn label(text: &str, colour: AnsiColor) -> String {
    if AutoStream::choice(&io::stderr()) == ColorChoice::Never {
        return text.to_owned();
    }
    let style = colour.on_default().bold();
    format!("{style}{text}{style:#}")
}

fn line(text: &str) {
    let text = secrets::mask(text) + "\n";
    // A closed standard error must not stop a step halfway.
    let _ = screen().write(io::stderr(), text.as_bytes());
}

/// The newest activity is a spinner on a terminal. Elsewhere it is a plain line whenever nothing else has been
/// printed for a few seconds.
struct Screen {
    last_line: Instant,
    activities: Vec<ShownActivity>,
    spinner: Option<ProgressBar>,
    failure: Option<io::Error>,
}

struct ShownActivity {
    id: u64,
    started: Instant,
    description: String,
}

fn screen() -> MutexGuard<'static, Screen> {
    static SCREEN: LazyLock<Mutex<Screen>> = LazyLock::new(|| {
        Mutex::new(Screen {
            last_line: Instant::now(),
            activities: Vec::new(),
            spinner: None,
            failure: None,
        })
    });
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Screen {
    fn write(&mut self, mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
        self.clear_spinner();
        self.last_line = Instant::now();
        stream.write_all(bytes)?;
        stream.flush()
    }

    fn clear_spinner(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }

    fn show_activity(&mut self, id: u64, description: &str) {
        static HEARTBEAT: Once = Once::new();
        HEARTBEAT.call_once(|| drop(std::thread::Builder::new().spawn(heartbeat)));
        let description = secrets::mask(description);
        match self.activities.iter_mut().find(|shown| shown.id == id) {
            Some(shown) => shown.description = description,
            None => self.activities.push(ShownActivity {
                id,
                started: Instant::now(),
                description,
            }),
        }
    }

    fn end_activity(&mut self, id: u64) {
        self.activities.retain(|shown| shown.id != id);
        self.clear_spinner();
    }
}

fn heartbeat() {
    let is_terminal = io::stderr().is_terminal();
    loop {
        std::thread::sleep(TICK);
        let mut screen = screen();
        let Some(newest) = screen.activities.last() else {
            continue;
        };
        let text = format!(
            "{} ({}s)",
            newest.description,
            newest.started.elapsed().as_secs()
        );
        if is_terminal {
            let spinner = screen.spinner.get_or_insert_with(ProgressBar::new_spinner);
            spinner.set_message(text);
            spinner.tick();
        } else if screen.last_line.elapsed() >= LONGEST_SILENCE {
            let _ = screen.write(io::stderr(), format!("{text}\n").as_bytes());
        }
    }
}
