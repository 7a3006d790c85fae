use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, PipeWriter, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, OnceLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::{PRIVATE_FOLDERS, remove_private_folder};

/// The janitor's process id, which is also the process group of every child, and the pipe that it watches.
static JANITOR: OnceLock<(libc::pid_t, PipeWriter)> = OnceLock::new();
static CLEANING: Mutex<()> = Mutex::new(());

/// Makes sure that no child and no private file outlives this process.
///
/// No handler runs after SIGKILL, so a forked janitor waits for a pipe to close and then does the same as
/// [`clean_up`]. Must be called before any thread starts.
pub fn supervise() -> io::Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    keep_to_built_in_lookups();
    LazyLock::force(&PRIVATE_FOLDERS);
    let (mut watched, held) = io::pipe()?;
    // SAFETY: the process has one thread, so the child may allocate; it never returns from this block.
    let janitor = unsafe {
        let pid = libc::fork();
        if pid == 0 {
            drop(held);
            // Porter waits for as long as anything holds the mixin's pipes.
            (0..=2).for_each(|descriptor| _ = libc::close(descriptor));
            if libc::setpgid(0, 0) == 0 {
                let _ = watched.read_to_end(&mut Vec::new());
                remove_private_folder();
                libc::kill(0, libc::SIGKILL);
            }
            libc::_exit(0);
        }
        if pid < 0 {
            return Err(io::Error::last_os_error());
        }
        libc::setpgid(pid, pid);
        pid
    };
    let _ = JANITOR.set((janitor, held));

    let mut signals = Signals::new([SIGTERM, SIGINT, SIGHUP])?;
    std::thread::Builder::new().spawn(move || {
        if let Some(signal) = signals.forever().next() {
            // Held to the end, so that the main thread cannot report its children's death as a failure.
            let _cleaning = CLEANING.lock();
            end_children_and_files();
            let message = b"error: interrupted; running it again finishes what is left\n";
            // SAFETY: ends the process without taking any lock that the main thread may hold.
            unsafe {
                libc::write(2, message.as_ptr().cast(), message.len());
                libc::_exit(128 + signal);
            }
        }
    })?;
    Ok(())
}

/// A static glibc would load the modules that the image's `nsswitch.conf` names, which belong to another glibc.
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
fn keep_to_built_in_lookups() {
    unsafe extern "C" {
        fn __nss_configure_lookup(
            database: *const libc::c_char,
            services: *const libc::c_char,
        ) -> libc::c_int;
    }
    // SAFETY: the strings are constants, and no other thread is looking anything up.
    unsafe {
        __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
    }
}

/// Ends every child, with whatever it started, and removes the private folder.
pub fn clean_up() {
    let _cleaning = CLEANING.lock();
    end_children_and_files();
}

fn end_children_and_files() {
    if let Some((janitor, _)) = JANITOR.get() {
        // SAFETY: plain system calls on a process group that this process made.
        unsafe {
            libc::kill(-janitor, libc::SIGKILL);
            while libc::waitpid(-janitor, std::ptr::null_mut(), 0) > 0 {}
        }
    }
    remove_private_folder();
}

/// Ties a child's life to this process.
pub fn tie_to_this_process(command: &mut Command) {
    if let Some((janitor, _)) = JANITOR.get() {
        command.process_group(*janitor);
    }
    // Covers the janitor being killed along with this process.
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is async-signal-safe.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            Ok(())
        });
    }
}

/// Becomes `command`, so that signals, the terminal and the exit code are its own. Returns only on failure.
pub fn hand_over(command: &mut Command) -> io::Error {
    clean_up();
    command.exec()
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path)
}

/// Whether `path` is a real folder that belongs to this user and that nobody else can write to.
pub fn is_private_folder(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_ok_and(|found| found.is_dir() && found.uid() == user_id() && found.mode() & 0o022 == 0)
}

pub fn user_id() -> u32 {
    // SAFETY: cannot fail.
    unsafe { libc::geteuid() }
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// Sends all of a client's requests to the socket at `path`.
pub fn through_socket(
    builder: reqwest::ClientBuilder,
    path: &Path,
) -> io::Result<reqwest::ClientBuilder> {
    Ok(builder.unix_socket(path))
}
