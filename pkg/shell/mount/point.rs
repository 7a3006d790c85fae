//! Mounting on a folder, and leaving it as it was.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use fuser::{Config, MountOption};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::files::MountedFiles;
use super::kernel::KernelRequests;
use crate::error::Problem;
use crate::event::{self, Reporter};
use crate::porter::NAME;
use crate::shell::mounted::Mounted;
use crate::shell::remote::Remote;
use crate::shell::tree::ClusterTree;

const DEVICE: &str = "/dev/fuse";
/// Programs that detach a mount: the one for any user, then the system's.
const UNMOUNTERS: [&[&str]; 3] = [
    &["fusermount3", "-uz"],
    &["fusermount", "-uz"],
    &["umount", "-l"],
];

/// Only this user gets in, since the files are read with their rights.
pub fn mount(tree: Rc<ClusterTree>, folder: &Path, reporter: Arc<dyn Reporter>) -> Result<Mounted> {
    let folder = prepare(folder)?;
    let mut config = Config::default();
    config.mount_options = vec![MountOption::FSName(NAME.into()), MountOption::NoExec];
    let requests = KernelRequests(Remote::to(Rc::new(MountedFiles::new(tree)), reporter));
    let mut session = fuser::Session::new(requests, &folder, &config)
        .map_err(|error| missing(&folder, &error))?;
    let (mut unmounter, (sender, ended)) = (session.unmount_callable(), oneshot::channel());
    std::thread::Builder::new().spawn(move || sender.send(session.run()))?;
    event::note(format_args!("mounted on `{}`", folder.display()));
    // On another thread, since unmounting may ask the file system itself.
    let unmount = async move {
        let unmounted = spawn_blocking(move || unmounter.unmount()).await?;
        unmounted.with_context(|| format!("cannot unmount `{}`", folder.display()))
    };
    Ok(Mounted {
        ended,
        unmount: Box::pin(unmount),
    })
}

fn prepare(folder: &Path) -> Result<PathBuf> {
    let (folder, shown) = (std::path::absolute(folder)?, folder.display());
    if is_dead(&folder) {
        let clears = |words: &&[&str]| {
            Command::new(words[0])
                .args(&words[1..])
                .arg(&folder)
                .output()
                .is_ok()
                && !is_dead(&folder)
        };
        ensure!(
            UNMOUNTERS.iter().any(clears),
            Problem::new(format!("`{shown}` is a mount whose program has ended"))
                .hint("clear it with `fusermount3 -u` or `umount`")
        );
        event::note(format_args!("cleared a dead mount on `{shown}`"));
    }
    let mut entries = fs::create_dir_all(&folder)
        .and_then(|()| fs::read_dir(&folder))
        .with_context(|| {
            Problem::new(format!("cannot use `{shown}` as a folder"))
                .hint("name an empty or a new folder")
        })?;
    ensure!(
        entries.next().is_none(),
        Problem::new(format!(
            "`{shown}` is not empty, and a mount would hide what it holds"
        ))
        .hint("name an empty or a new folder")
    );
    Ok(folder)
}

fn is_dead(folder: &Path) -> bool {
    fs::read_dir(folder).is_err_and(|error| error.kind() == io::ErrorKind::NotConnected)
}

fn missing(folder: &Path, error: &io::Error) -> Problem {
    let device = fs::File::options().read(true).write(true).open(DEVICE);
    let hint = match device.map_err(|error| error.kind()) {
        _ if cfg!(target_os = "macos") => "FUSE is missing: install macFUSE".into(),
        Err(io::ErrorKind::NotFound) => {
            format!("FUSE is missing: there is no `{DEVICE}`; load the `fuse` module, or give the container that device")
        }
        Err(_) => format!("FUSE needs the right to read and write `{DEVICE}`"),
        Ok(_) => "FUSE needs `fusermount3`, from the package `fuse3`, and in a container the right to mount".into(),
    };
    let message = format!(
        "cannot mount on `{}`: {}",
        folder.display(),
        error.to_string().trim()
    );
    Problem::new(message)
        .hint(hint)
        .hint("`shell` shows the same files without FUSE")
}
