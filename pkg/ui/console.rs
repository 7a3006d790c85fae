//! The two streams. Data goes to standard output and the rest to standard error, always in whole lines, because
//! Porter masks sensitive values only within one write. What goes to standard error is masked here.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::changes::{self, Tense};
use super::colour::Palette;
use super::format::Format;
use super::plan::{self, PlanStyle};
use super::status;
use crate::event::{Event, Progress, Reporter};
use crate::object::secrets;

/// Leaves a margin under the promised 10 s between lines.
const LONGEST_SILENCE: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(150);

const SPINNER: &str = "{spinner} {msg}";
const BAR: &str = "[{bar:20}] {pos}/{len} {msg}";

/// Shows events as text.
pub struct Console {
    pub shows_debug: bool,
    /// As JSON, a plan is one document that follows the last step.
    pub format: Format,
    pub plan_style: PlanStyle,
}

impl Reporter for Console {
    fn report(&self, event: &Event<'_>) {
        match event {
            Event::Note(text) => line(text),
            Event::Warning(problem) => {
                line(&format!("{} {problem}", Palette::of_stderr().warning()))
            }
            Event::Debug(text) if self.shows_debug => line(&format!("debug: {text}")),
            Event::Debug(_) => {}
            Event::Busy(id, description) => screen().show_activity(*id, description),
            Event::Advanced(id, progress) => screen().advance_activity(*id, *progress),
            Event::Idle(id) => screen().end_activity(*id),
            Event::Changed { change, is_pruning } => progress(&changes::done(change, *is_pruning)),
            Event::Kept(kept) => {
                let warning = Palette::of_stderr().warning();
                line(&format!(
                    "{warning} {} is kept, since {}",
                    kept.id.qualified(),
                    kept.reason
                ));
            }
            Event::Applied(all) => progress(&(changes::summary(all, Tense::Past) + "\n")),

            Event::Inspected(all) => progress(&status::text(all, Palette::of_stdout())),
            Event::Planned(plan) if self.format == Format::Json => {
                plan.lead.iter().for_each(|text| line(text))
            }
            Event::Planned(plan) => {
                progress(&plan::text(plan, self.plan_style, Palette::of_stdout()))
            }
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
    line(&format!("{} {message}", Palette::of_stderr().error()));
}

fn line(text: &str) {
    let text = secrets::mask(text) + "\n";
    // A closed standard error must not stop a step halfway.
    let _ = screen().write(io::stderr(), text.as_bytes());
}

/// The newest activity is a spinner on a terminal, or a bar if it counts objects. Elsewhere it is a plain line
/// whenever nothing else has been printed for a few seconds.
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
    progress: Option<Progress>,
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
                progress: None,
            }),
        }
    }

    fn advance_activity(&mut self, id: u64, progress: Progress) {
        if let Some(shown) = self.activities.iter_mut().find(|shown| shown.id == id) {
            shown.progress = Some(progress);
        }
    }

    fn draw(&mut self, text: String, progress: Option<Progress>) {
        let template = if progress.is_some() { BAR } else { SPINNER };
        let Ok(style) = ProgressStyle::with_template(template) else {
            return;
        };
        let new = || ProgressBar::new_spinner().with_message(text.clone());
        let spinner = self.spinner.get_or_insert_with(new);
        spinner.set_style(style.progress_chars("=> "));
        if let Some(Progress { done, total }) = progress {
            spinner.update(|state| {
                state.set_len(total as u64);
                state.set_pos(done as u64);
            });
        }
        spinner.set_message(text);
        spinner.tick();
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
        let (mut text, progress) = (newest.description.clone(), newest.progress);
        let seconds = newest.started.elapsed().as_secs();
        if is_terminal {
            screen.draw(format!("{text} ({seconds}s)"), progress);
        } else if screen.last_line.elapsed() >= LONGEST_SILENCE {
            if let Some(Progress { done, total }) = progress {
                text += &format!(": {done} of {total} done");
            }
            let _ = screen.write(io::stderr(), format!("{text} ({seconds}s)\n").as_bytes());
        }
    }
}
