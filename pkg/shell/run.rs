//! A shell or a mount from start to end, whichever way that comes.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::{Notify, mpsc};
use tokio::task::LocalSet;

use super::live::ManagementLink;
#[cfg(unix)]
use super::mount::mount;
#[cfg(not(unix))]
use super::no_mount::mount;
use super::prompt;
use super::tree::{ClusterTree, TreePath};
use crate::error::Problem;
use crate::event::{self, Reporter};
use crate::kubectl::{Config, Target};
use crate::os;
use crate::session::{Lookup, Session};
use crate::ui::WarningsOnly;

const SIGINT: i32 = 2;

pub struct ShellSettings {
    pub target: Target,
    pub lookup: Lookup,
    pub frontend: Frontend,
}

pub enum Frontend {
    Prompt {
        /// Otherwise they come from standard input.
        commands: Option<String>,
        /// Every question is answered with yes.
        agrees: bool,
        mount: Option<PathBuf>,
    },
    Mount(PathBuf),
}

/// Gives the exit code.
pub async fn run(settings: ShellSettings, reporter: Arc<dyn Reporter>) -> Result<u8> {
    let background: Arc<dyn Reporter> = Arc::new(WarningsOnly(reporter.clone()));
    let session = Session::new(Config::from_environment()?, reporter.clone());
    let link = ManagementLink::new(session, settings.target, reporter);
    let tree = Rc::new(ClusterTree::new(link, settings.lookup));
    let work = async {
        match settings.frontend {
            Frontend::Mount(folder) => serve(tree, folder, background).await,
            Frontend::Prompt {
                commands,
                agrees,
                mount,
            } => shell(tree, commands, agrees, mount, background).await,
        }
    };
    LocalSet::new().run_until(work).await
}

/// A signal is the usual way to end it, and so is no failure.
async fn serve(
    tree: Rc<ClusterTree>,
    folder: PathBuf,
    background: Arc<dyn Reporter>,
) -> Result<u8> {
    tree.list(&TreePath::Root).await?;
    let mut stops = catch_signals(None);
    let mounted = mount(tree, &folder, background)?;
    tokio::select! {
        _ = stops.recv() => mounted.unmount.await?,
        ended = mounted.ended => ended?.context("the mount has failed")?,
    }
    Ok(0)
}

async fn shell(
    tree: Rc<ClusterTree>,
    commands: Option<String>,
    agrees: bool,
    folder: Option<PathBuf>,
    background: Arc<dyn Reporter>,
) -> Result<u8> {
    let is_interactive = commands.is_none() && io::stdin().is_terminal();
    let interrupts = Arc::new(Notify::new());
    let mut stops = catch_signals(is_interactive.then(|| interrupts.clone()));
    let mounted = folder.and_then(|folder| {
        let mounted = mount(tree.clone(), &folder, background.clone());
        mounted
            .inspect_err(|error| event::warn(Problem::of(error)))
            .ok()
    });
    let work = async {
        if is_interactive {
            prompt::converse(tree, agrees, &interrupts, background).await
        } else {
            prompt::run_script(tree, commands.as_deref(), agrees).await
        }
    };
    let result = tokio::select! {
        result = work => result.map(|()| 0),
        Some(signal) = stops.recv() => {
            if is_interactive {
                // The line editor's thread is still reading, with the terminal in raw mode.
                let _ = std::process::Command::new("stty").arg("sane").status();
            }
            event::note("interrupted; running it again finishes what is left");
            Ok(128 + signal as u8)
        }
    };
    if let Some(mounted) = mounted {
        mounted.unmount.await?;
    }
    result
}

/// The signals that are to end this in good order. With `interrupts`, Ctrl-C goes there instead.
fn catch_signals(interrupts: Option<Arc<Notify>>) -> mpsc::Receiver<i32> {
    let (sender, stops) = mpsc::channel(1);
    os::divert_signals(move |signal| match &interrupts {
        Some(interrupts) if signal == SIGINT => {
            interrupts.notify_waiters();
            true
        }
        // If the one before is still waiting, this one ends the process at once.
        _ => sender.try_send(signal).is_ok(),
    });
    stops
}
