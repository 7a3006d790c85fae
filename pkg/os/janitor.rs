//! Makes sure that no child and no private file outlives this process.
//!
//! No handler runs after SIGKILL. So the executable is started again as a janitor, which leads the process group of
//! every child, waits for its standard input to close, and then cleans up.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, waitpgid};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

#[cfg(target_os = "linux")]
use super::parent_death;
use super::private_folder::{self, CANDIDATES};

const ARGUMENT: &str = "--janitor";

/// Known only to a program that can be a janitor.
static EXECUTABLE: OnceLock<PathBuf> = OnceLock::new();
/// Its handle holds the pipe that it watches.
static JANITOR: Mutex<Option<Child>> = Mutex::new(None);
static DIVERSION: OnceLock<Box<dyn Fn(i32) -> bool + Send + Sync>> = OnceLock::new();

/// The first call of `main`. Does not return in a process that [`supervise`] started.
pub fn become_janitor_if_asked() {
    let mut arguments = env::args_os();
    let program = arguments.next().unwrap_or_default();
    if arguments.next().is_some_and(|first| first == ARGUMENT) {
        let folders: Vec<PathBuf> = arguments.map(PathBuf::from).collect();
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        private_folder::remove(&folders);
        let _ = kill_process_group(getpid(), Signal::KILL);
        process::exit(0);
    }
    // A root may have no /proc, and a relative name holds only until the working folder changes.
    if let Ok(path) = env::current_exe().or_else(|_| which::which(program)) {
        let _ = EXECUTABLE.set(path);
    }
    #[cfg(target_os = "linux")]
    parent_death::note_main_thread();
}

/// Starts the janitor, and cleans up on SIGTERM, SIGINT and SIGHUP. Does not wait for the janitor to be up.
pub fn supervise() -> io::Result<()> {
    let mut janitor = lock();
    if janitor.is_some() {
        return Ok(());
    }
    let executable = EXECUTABLE
        .get()
        .ok_or_else(|| io::Error::other("the mixin cannot find its own executable"))?;
    let child = Command::new(executable)
        .arg(ARGUMENT)
        .args(CANDIDATES.iter())
        .process_group(0)
        .stdin(Stdio::piped())
        // Porter waits for as long as anything holds the mixin's pipes. A root may have no /dev/null.
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    *janitor = Some(child);

    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            if !DIVERSION.get().is_some_and(|takes| takes(signal)) {
                exit_on(signal);
            }
        }
    })?;
    Ok(())
}

/// Offers `takes` each signal that would end this process. One that it takes does not.
pub fn divert_signals(takes: impl Fn(i32) -> bool + Send + Sync + 'static) {
    let _ = DIVERSION.set(Box::new(takes));
}

/// Ends every child, with whatever it started, and removes the private folder.
pub fn clean_up() {
    end_children_and_files(&mut lock());
}

/// Ties a child's life to this process, whichever thread starts it.
pub fn tie_to_this_process(command: &mut Command) {
    if let Some(janitor) = &*lock() {
        command.process_group(Pid::from_child(janitor).as_raw_pid());
    }
    #[cfg(target_os = "linux")]
    parent_death::kill_with_main_thread(command);
}

/// Becomes `command`, so that signals, the terminal and the exit code are its own. Returns only on failure.
pub fn hand_over(command: &mut Command) -> io::Error {
    clean_up();
    command.exec()
}

fn lock() -> MutexGuard<'static, Option<Child>> {
    JANITOR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn exit_on(signal: i32) -> ! {
    // Held to the end, so that the main thread cannot report its children's death as a failure.
    let mut janitor = lock();
    end_children_and_files(&mut janitor);
    // Neither call takes a lock that another thread may hold.
    let message = b"error: interrupted; running it again finishes what is left\n";
    let _ = rustix::io::write(rustix::stdio::stderr(), message);
    signal_hook::low_level::exit(128 + signal)
}

fn end_children_and_files(janitor: &mut Option<Child>) {
    // Taken, because the group's id may be another's once its members are reaped.
    if let Some(janitor) = janitor.take() {
        // First while the janitor still stands in for a SIGKILL, then again for what a child wrote last.
        private_folder::remove(&CANDIDATES);
        let group = Pid::from_child(&janitor);
        let _ = kill_process_group(group, Signal::KILL);
        while waitpgid(group, WaitOptions::empty()).is_ok() {}
    }
    private_folder::remove(&CANDIDATES);
}
