//! Linux's signal to a child whose parent has died. Covers the janitor being killed along with this process.

use std::cell::Cell;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Signal, set_parent_process_death_signal};

thread_local! {
    static IS_MAIN_THREAD: Cell<bool> = const { Cell::new(false) };
}

pub fn note_main_thread() {
    IS_MAIN_THREAD.set(true);
}

/// Linux sends the signal when the *thread* that started the child ends, and only the main one lasts as long as
/// the process. Another thread's child is left to the janitor.
pub fn kill_with_main_thread(command: &mut Command) {
    // Runs in the child, which is a copy of the thread that starts it.
    let ask_for_signal = || {
        if IS_MAIN_THREAD.get() {
            let _ = set_parent_process_death_signal(Some(Signal::KILL));
        }
        Ok(())
    };
    // SAFETY: reading a constant-initialised thread-local and one system call neither allocate nor lock.
    unsafe { command.pre_exec(ask_for_signal) };
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{ExitStatus, Stdio};

    use super::*;

    /// How a child ends that gets its input only after the thread that started it has gone.
    fn status_after_its_thread(prepare: fn()) -> ExitStatus {
        let start = move || {
            prepare();
            let mut command = Command::new("sh");
            command.args(["-c", "read line && sleep 0.2"]);
            kill_with_main_thread(&mut command);
            command.stdin(Stdio::piped()).spawn().unwrap()
        };
        let mut child = std::thread::spawn(start).join().unwrap();
        let _ = child.stdin.take().unwrap().write_all(b"go\n");
        child.wait().unwrap()
    }

    #[test]
    fn a_child_dies_with_the_main_thread_and_with_no_other() {
        assert_eq!(status_after_its_thread(note_main_thread).signal(), Some(9));
        assert!(status_after_its_thread(|| ()).success());
    }
}
