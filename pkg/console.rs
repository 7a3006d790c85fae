//! Everything that people see. Data goes to standard output, the rest to standard error, always in whole
//! lines, because Porter masks sensitive values only within one write. What goes to standard error is masked here.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use crate::secrets;

/// Leaves a margin under the promised 10 s between signs of life.
const LONGEST_SILENCE: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(150);

static DEBUG: AtomicBool = AtomicBool::new(false);
static STATE: LazyLock<Mutex<State>> =
    LazyLock::new(|| Mutex::new(State { last_line: Instant::now(), activities: Vec::new(), spinner: None }));

struct State {
    last_line: Instant,
    activities: Vec<(u64, Instant, String)>,
    spinner: Option<ProgressBar>,
}

fn state() -> MutexGuard<'static, State> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn set_debug(enabled: bool) {
    DEBUG.store(enabled, Ordering::Relaxed);
}

/// Writes data to standard output. A reader that has gone away is not an error.
pub fn data(text: impl AsRef<[u8]>) -> io::Result<()> {
    match write(&mut state(), io::stdout(), text.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

pub fn info(message: impl Display) {
    line(&message.to_string());
}

pub fn warn(message: impl Display) {
    line(&format!("{} {message}", label("warning:", 33)));
}

pub fn error(message: impl Display) {
    line(&format!("{} {message}", label("error:", 31)));
}

pub fn debug(message: impl Display) {
    if DEBUG.load(Ordering::Relaxed) {
        line(&format!("debug: {message}"));
    }
}

/// `count` with its noun: `1 object`, `2 objects`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A table's cell. One very long cell does not widen its whole column.
pub fn padded(text: &str, width: usize) -> String {
    format!("{text:0$}", width.min(100))
}

fn label(text: &str, colour: u8) -> String {
    if io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
        format!("\x1b[1;{colour}m{text}\x1b[0m")
    } else {
        text.to_owned()
    }
}

fn line(text: &str) {
    let text = secrets::known().mask(text) + "\n";
    // A closed standard error must not stop a step halfway.
    let _ = write(&mut state(), io::stderr(), text.as_bytes());
}

fn write(state: &mut State, mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    if let Some(spinner) = state.spinner.take() {
        spinner.finish_and_clear();
    }
    state.last_line = Instant::now();
    stream.write_all(bytes)?;
    stream.flush()
}

/// Something that may take a while. The newest live one is shown as a spinner on a terminal, and
/// elsewhere as a plain line whenever nothing else has been printed for a few seconds.
pub struct Activity(u64);

impl Activity {
    pub fn start(description: impl Display) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        static HEARTBEAT: Once = Once::new();
        HEARTBEAT.call_once(|| drop(std::thread::Builder::new().spawn(heartbeat)));
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let description = secrets::known().mask(&description.to_string());
        state().activities.push((id, Instant::now(), description));
        Self(id)
    }

    pub fn update(&self, description: impl Display) {
        let description = secrets::known().mask(&description.to_string());
        if let Some(activity) = state().activities.iter_mut().find(|activity| activity.0 == self.0) {
            activity.2 = description;
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        let mut state = state();
        state.activities.retain(|activity| activity.0 != self.0);
        if let Some(spinner) = state.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

fn heartbeat() {
    let terminal = io::stderr().is_terminal();
    loop {
        std::thread::sleep(TICK);
        let mut state = state();
        let Some((_, started, description)) = state.activities.last() else { continue };
        let text = format!("{description} ({}s)", started.elapsed().as_secs());
        if terminal {
            let spinner = state.spinner.get_or_insert_with(ProgressBar::new_spinner);
            spinner.set_message(text);
            spinner.tick();
        } else if state.last_line.elapsed() >= LONGEST_SILENCE {
            let _ = write(&mut state, io::stderr(), format!("{text}\n").as_bytes());
        }
    }
}
