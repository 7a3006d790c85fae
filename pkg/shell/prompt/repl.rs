//! The loops that read commands: from a person, who may err and go on, and from a script, which may not.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::sync::Notify;

use super::commands::{Audience, CommandRunner};
use super::complete::complete;
use super::history::CommandHistory;
use super::keyboard::{Completion, Keyboard, Typed};
use super::script::piped_lines;
use crate::error::Problem;
use crate::event::{self, Reporter};
use crate::shell::remote::Remote;
use crate::shell::tree::{ClusterTree, TreePath};
use crate::ui;

/// After this, Tab does nothing. What it asked for is still fetched, for the next try.
const COMPLETION_PATIENCE: Duration = Duration::from_secs(5);

/// With no `commands`, they come from standard input.
pub async fn run_script(tree: Rc<ClusterTree>, commands: Option<&str>, agrees: bool) -> Result<()> {
    let runner = |audience| {
        runner(
            tree.clone(),
            Rc::new(TreePath::Root.into()),
            audience,
            agrees,
        )
    };
    if let Some(commands) = commands {
        return runner(Audience::Argument)
            .run_line(commands)
            .await
            .map(drop);
    }
    let (runner, mut pieces, mut number) = (runner(Audience::Pipe), piped_lines()?, 0);
    while let Some(piece) = pieces.recv().await {
        for line in piece?.lines() {
            number += 1;
            if runner
                .run_line(line)
                .await
                .with_context(|| format!("line {number}"))?
                .is_break()
            {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// `interrupts` gets each Ctrl-C. `background` is the reporter for completions.
pub async fn converse(
    tree: Rc<ClusterTree>,
    agrees: bool,
    interrupts: &Notify,
    background: Arc<dyn Reporter>,
) -> Result<()> {
    let folder = Rc::new(RefCell::new(TreePath::Root));
    let mut history = CommandHistory::load().inspect_err(warn_of_history).ok();
    let earlier = history
        .as_ref()
        .map(CommandHistory::lines)
        .unwrap_or_default();
    let keyboard = Keyboard::start(
        completion(tree.clone(), folder.clone(), background),
        earlier,
    )?;
    let runner = runner(tree, folder, Audience::Terminal(keyboard.clone()), agrees);
    if let Err(error) = interruptible(&runner, interrupts, greet(&runner.tree)).await {
        event::warn(Problem::of(&error));
    }
    loop {
        let context = runner.tree.link.context_name();
        let prompt = format!(
            "{}:{}> ",
            context.as_deref().unwrap_or("(no cluster)"),
            runner.here()
        );
        let line = match keyboard.read(prompt, true).await? {
            Typed::Line(line) => line,
            Typed::Interrupted => continue,
            Typed::Ended => return Ok(()),
        };
        match interruptible(&runner, interrupts, runner.run_line(&line)).await {
            Ok(ControlFlow::Break(())) => return Ok(()),
            Ok(ControlFlow::Continue(())) => {
                if let Some(Err(error)) = history.as_mut().map(|history| history.keep(&line)) {
                    warn_of_history(&error);
                    history = None;
                }
            }
            Err(error) => ui::error(format_args!("{error:#}")),
        }
    }
}

fn runner(
    tree: Rc<ClusterTree>,
    folder: Rc<RefCell<TreePath>>,
    audience: Audience,
    agrees: bool,
) -> CommandRunner {
    CommandRunner {
        tree,
        folder,
        audience,
        agrees,
        is_editing: Cell::new(false),
    }
}

async fn greet(tree: &ClusterTree) -> Result<()> {
    event::note("`help` lists the commands, and Tab completes.");
    if tree.list(&TreePath::Root).await?.is_empty() {
        event::note(
            "This cluster has no infrastructure provider yet. `init --providers=NAME` installs one.",
        );
    }
    for folder in tree.drafted(&TreePath::Root).await? {
        event::note(format_args!("`{folder}` has a draft"));
    }
    Ok(())
}

async fn interruptible<T>(
    runner: &CommandRunner,
    interrupts: &Notify,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let interrupted = async {
        interrupts.notified().await;
        while runner.is_editing.get() {
            interrupts.notified().await;
        }
    };
    tokio::select! {
        biased;
        () = interrupted => Err(anyhow!("interrupted; running it again finishes what is left")),
        result = work => result,
    }
}

fn completion(
    tree: Rc<ClusterTree>,
    folder: Rc<RefCell<TreePath>>,
    reporter: Arc<dyn Reporter>,
) -> Completion {
    let remote = Remote::to(Rc::new((tree, folder)), reporter);
    Box::new(move |line| {
        let (line, (sender, found)) = (line.to_owned(), mpsc::channel());
        remote.start(async move |(tree, folder)| {
            let folder = folder.borrow().clone();
            let _ = sender.send(complete(tree, &folder, &line).await);
        });
        found.recv_timeout(COMPLETION_PATIENCE).unwrap_or_default()
    })
}

fn warn_of_history(error: &anyhow::Error) {
    event::warn(Problem::of(error).within("no history is kept"));
}
