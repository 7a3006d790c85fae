//! Arguments in, exit code out.

mod arguments;

use std::path::{PathBuf, absolute};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{CommandFactory, Parser};
use mixin::error::Problem;
use mixin::event::{self, Recorder};
use mixin::kubectl::{Config, Target};
use mixin::os;
use mixin::porter::{self, BundleEnvironment, Declarations, Input, Script, Selection};
use mixin::session::{self, Init, Purpose, Session, catalog};
use mixin::shell::{self, Frontend};
use mixin::ui::{self, Format};

use arguments::{Arguments, Command, Steps};

/// What `status` and `plan --exit-code` give when the cluster is not as the steps say. No error may give it, a usage
/// error neither.
const DIFFERS: u8 = 2;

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
    let recorder = Recorder::before(Arc::new(ui::Console {
        shows_debug,
        format: arguments.command.plan_format(),
        plan_style: arguments.command.plan_style(),
    }));
    let result = event::reporting_sync(recorder.clone(), || run(arguments.command, &recorder));
    os::clean_up();
    result.unwrap_or_else(|error| {
        ui::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(command: Command, recorder: &Arc<Recorder>) -> Result<ExitCode> {
    let run_steps = |script: &Script, purpose| {
        let session = Session::new(script.config().clone(), recorder.clone());
        supervised(async move { session.run(script, purpose).await })
    };
    let plan_style = command.plan_style();
    match command {
        Command::Install(steps) => _ = run_steps(&load_action(steps, "install")?, Purpose::Act)?,
        Command::Upgrade(steps) => _ = run_steps(&load_action(steps, "upgrade")?, Purpose::Act)?,
        Command::Uninstall(steps) => {
            _ = run_steps(&load_action(steps, "uninstall")?, Purpose::Act)?
        }
        Command::Invoke(steps) => {
            ensure!(steps.action.is_some(), "`invoke` needs `--action NAME`");
            run_steps(&load(&steps)?, Purpose::Act)?;
        }
        Command::Plan {
            steps,
            output,
            exit_code,
            ..
        } => {
            let script = load(&steps)?;
            let outcome = run_steps(&script, Purpose::Plan)?;
            ui::show_plan(
                &outcome,
                script.step_count(),
                &recorder.warnings(),
                output.format(),
                plan_style,
            )?;
            ui::check_output()?;
            if exit_code && outcome.changes_anything() {
                return Ok(DIFFERS.into());
            }
        }
        Command::Status { steps, output } => {
            let selection = Selection {
                is_status: true,
                ..steps.selection()?
            };
            let script = load_selected(&steps, &selection)?;
            let session = Session::new(script.config().clone(), recorder.clone());
            let statuses = supervised(async move { session.status(&script).await })?;
            ui::show_status(&statuses, &recorder.warnings(), output.format())?;
            ui::check_output()?;
            if !statuses.are_in_order() {
                return Ok(DIFFERS.into());
            }
        }
        Command::Render { steps, output, to } => {
            let to = anchored(to)?;
            let outcome = run_steps(&load(&steps)?, Purpose::Render)?;
            ui::show_rendered(&outcome.rendered, output.format(), to.as_deref())?;
        }
        Command::Providers { mut steps, output } => {
            let target = steps.selection()?.target;
            steps.file = steps.file.or(Input::default_file().map(Into::into));
            let scripts = if steps.file.is_some() {
                survey(&steps)?
            } else {
                Vec::new()
            };
            let config = scripts
                .first()
                .map_or_else(Config::from_environment, |script| {
                    Ok(script.config().clone())
                })?;
            let session = Session::new(config, recorder.clone());
            let providers = supervised(async move { session.providers(&target, &scripts).await })?;
            ui::show_providers(&providers, output.format())?;
        }
        Command::Variables { steps, output } => {
            let rows = supervised(session::list_variables(&survey(&steps)?))?;
            ui::show_variables(&rows, output.format())?;
        }
        Command::Vendor { steps, to } => {
            let to = absolute(to)?;
            ui::show_images(&supervised(session::vendor(&survey(&steps)?, &to))?)?;
        }
        Command::Images {
            steps,
            output,
            check,
        } => {
            let input = Input::read(steps.file.as_deref())?;
            let declared = Declarations::of(&input)?;
            let mut selection = steps.selection()?;
            selection.references.splice(..0, declared.pending_digests());
            let choices = porter::choices(&input, &selection)?;
            let surveys = choices.iter().map(|choice| Script::survey(&input, choice));
            let surveys: Vec<Vec<Script>> = surveys.collect::<Result<_>>()?;
            surveys.iter().flatten().next().map(enter).transpose()?;
            let block = supervised(session::list_images(&surveys, declared))?;
            ui::show_image_block(&block, output.format())?;
            ui::check_output()?;
            if check && !block.check(input.name())? {
                return Ok(DIFFERS.into());
            }
        }
        Command::Catalog {
            subject,
            places,
            output,
        } => {
            let page = supervised(catalog::page(&places.lookup(), subject.as_deref()))?;
            ui::show_catalog(&page, output.format())?;
        }
        Command::Init {
            options,
            places,
            kubeconfig,
            context,
        } => {
            let settings = Init {
                providers: options.providers,
                is_local: options.local,
                node_image: options.node_image,
                avoids_operator: options.no_operator,
                target: Target {
                    kubeconfig,
                    context,
                },
                lookup: places.lookup(),
            };
            let session = Session::new(Config::from_environment()?, recorder.clone());
            supervised(async move { session.init(&settings).await })?;
        }
        Command::Shell {
            commands,
            yes,
            mount,
            management,
        } => {
            let settings = management.shown_by(Frontend::Prompt {
                commands,
                agrees: yes,
                mount,
            });
            return Ok(supervised(shell::run(settings, recorder.clone()))?.into());
        }
        Command::Mount { dir, management } => {
            let settings = management.shown_by(Frontend::Mount(dir));
            return Ok(supervised(shell::run(settings, recorder.clone()))?.into());
        }
        Command::Kubectl { arguments } => supervised(session::kubectl(&arguments))?,
        Command::Build(input) => ui::data(porter::build(&Input::read(input.file.as_deref())?)?)?,
        Command::Lint { steps, output } => {
            let is_named = steps.file.is_some();
            let input = Input::read(steps.file.as_deref())?;
            let found = porter::lint(&input, &steps.selection()?)?;
            ui::show_lint(&input, &found, output.map(Into::into))?;
            // Porter, which pipes its input in, would take a failure for a mixin that cannot lint.
            if (is_named || input.is_file()) && found.iter().any(|lint| lint.is_error) {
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
    ui::check_output()?;
    Ok(ExitCode::SUCCESS)
}

fn load_action(mut steps: Steps, action: &str) -> Result<Script> {
    ensure!(
        steps.action.get_or_insert_with(|| action.to_owned()) == action,
        Problem::new(format!("`{action}` cannot run another action")).hint("use `invoke`")
    );
    load(&steps)
}

fn load(steps: &Steps) -> Result<Script> {
    load_selected(steps, &steps.selection()?)
}

fn load_selected(steps: &Steps, selection: &Selection) -> Result<Script> {
    let script = Script::load(&Input::read(steps.file.as_deref())?, selection)?;
    enter(&script)?;
    Ok(script)
}

fn survey(steps: &Steps) -> Result<Vec<Script>> {
    let scripts = Script::survey(&Input::read(steps.file.as_deref())?, &steps.selection()?)?;
    scripts.first().map(enter).transpose()?;
    Ok(scripts)
}

/// Takes on a bundle's working folder and its parameters' variables, as in its image.
fn enter(script: &Script) -> Result<()> {
    let Some(BundleEnvironment { folder, variables }) = script.environment()? else {
        return Ok(());
    };
    for (name, value) in variables {
        // SAFETY: the first thread starts in `supervised`, after this, so nothing reads the environment meanwhile.
        unsafe { std::env::set_var(name, value) };
    }
    std::env::set_current_dir(&folder)
        .with_context(|| format!("cannot enter `{}`", folder.display()))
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
