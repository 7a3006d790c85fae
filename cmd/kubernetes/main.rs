//! Arguments in, exit code out.

mod arguments;

use std::path::{PathBuf, absolute};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use mixin::error::Problem;
use mixin::porter::{self, Input, Script};
use mixin::session::{self, Format};
use mixin::{event, os, ui};

use arguments::{Arguments, Command, Steps};

/// What `plan --exit-code` gives when anything would change. No error may give it, a usage error neither.
const WOULD_CHANGE: u8 = 2;

fn main() -> ExitCode {
    os::become_janitor_if_asked();
    // SAFETY: no other thread has started.
    unsafe { os::keep_to_built_in_lookups() };
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            };
        }
    };
    let porter_debug = std::env::var("PORTER_DEBUG")
        .unwrap_or_default()
        .to_lowercase();
    let shows_debug = arguments.debug || ["1", "t", "true"].contains(&porter_debug.as_str());
    let console = std::sync::Arc::new(ui::Console { shows_debug });
    let result = event::reporting_sync(console, || run(arguments.command));
    os::clean_up();
    result.unwrap_or_else(|error| {
        ui::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Install(steps) => act(steps, "install")?,
        Command::Upgrade(steps) => act(steps, "upgrade")?,
        Command::Uninstall(steps) => act(steps, "uninstall")?,
        Command::Invoke(steps) => {
            ensure!(steps.action.is_some(), "`invoke` needs `--action NAME`");
            supervised(session::run(&load(&steps)?))?;
        }
        Command::Plan {
            steps,
            output,
            exit_code,
        } => {
            if supervised(session::plan(&load(&steps)?, output.format()))? && exit_code {
                return Ok(WOULD_CHANGE.into());
            }
        }
        Command::Render { steps, output, to } => {
            let to = anchored(to)?;
            supervised(session::render(
                &load(&steps)?,
                output.format(),
                to.as_deref(),
            ))?;
        }
        Command::Providers {
            steps,
            output,
            context,
            kubeconfig,
        } => {
            let kubeconfig = anchored(kubeconfig)?;
            let scripts = if steps.file.is_some() {
                survey(&steps)?
            } else {
                Vec::new()
            };
            supervised(session::list_providers(
                &scripts,
                context,
                kubeconfig.as_deref(),
                output.format(),
            ))?;
        }
        Command::Variables { steps, output } => {
            supervised(session::list_variables(&survey(&steps)?, output.format()))?
        }
        Command::Vendor { steps, to } => {
            let to = absolute(to)?;
            supervised(session::vendor(&survey(&steps)?, &to))?;
        }
        Command::Kubectl { arguments } => supervised(session::kubectl(&arguments))?,
        Command::Build(input) => ui::data(porter::build(&Input::read(input.file.as_deref())?)?)?,
        Command::Lint(input) => {
            let findings = porter::lint(&Input::read(input.file.as_deref())?);
            ui::data(format!("{findings:#}\n"))?;
            // Porter, which pipes its input in, would take a failure for a mixin that cannot lint.
            if input.file.is_some() && porter::has_errors(&findings) {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Schema => ui::data(format!("{:#}\n", porter::schema()))?,
        Command::Version(output) if output.format() == Format::Json => {
            ui::data(format!("{:#}\n", porter::version_json()))?
        }
        Command::Version(_) => ui::data(porter::version() + "\n")?,
        Command::SelfInstall {
            porter_home,
            runtime,
        } => porter::self_install(porter_home.as_deref(), runtime.as_deref())?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), porter::NAME, &mut script);
            ui::data(script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn act(mut steps: Steps, action: &str) -> Result<()> {
    ensure!(
        steps.action.get_or_insert_with(|| action.to_owned()) == action,
        Problem::new(format!("`{action}` cannot run another action")).hint("use `invoke`")
    );
    supervised(session::run(&load(&steps)?))
}

fn load(steps: &Steps) -> Result<Script> {
    let script = Script::load(&Input::read(steps.file.as_deref())?, &steps.selection())?;
    script.enter()?;
    Ok(script)
}

fn survey(steps: &Steps) -> Result<Vec<Script>> {
    let scripts = Script::survey(&Input::read(steps.file.as_deref())?, &steps.selection())?;
    scripts.first().map(Script::enter).transpose()?;
    Ok(scripts)
}

/// A path on the command line is relative to where it was typed, not to the bundle's folder.
fn anchored(path: Option<PathBuf>) -> Result<Option<PathBuf>> {
    Ok(path.map(absolute).transpose()?)
}

/// Runs work that may start children. Everything stays on this thread, to whose life Linux ties them.
fn supervised<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    os::supervise()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let result = runtime.block_on(work);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}
