//! What each command does.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, Parser};

use super::editor;
use super::grammar::{InitOptions, ShellCommand, commands_for};
use super::keyboard::{Keyboard, Typed};
use super::words::commands_in;
use crate::error::Problem;
use crate::kubectl::Target;
use crate::session::Init;
use crate::shell::tree::{ClusterFolder, ClusterTree, SaveOptions, TreePath};
use crate::words::counted;
use crate::{event, porter, ui};

/// Who is there to answer a question, or to use an editor.
pub enum Audience {
    Terminal(Keyboard),
    /// The commands are an argument.
    Argument,
    /// The commands come from standard input, which an editor must not read.
    Pipe,
}

pub struct CommandRunner {
    pub tree: Rc<ClusterTree>,
    pub folder: Rc<RefCell<TreePath>>,
    pub audience: Audience,
    /// Every question is answered with yes.
    pub agrees: bool,
    /// Ctrl-C is the editor's while it runs.
    pub is_editing: Cell<bool>,
}

impl CommandRunner {
    /// Stops at the first error, and breaks at `exit`. A line with a misspelt command runs none of them.
    pub async fn run_line(&self, line: &str) -> Result<ControlFlow<()>> {
        let commands: Result<Vec<_>> = commands_in(line)?
            .iter()
            .map(|words| parse(words))
            .collect();
        for command in commands? {
            if matches!(command, ShellCommand::Exit) {
                return Ok(ControlFlow::Break(()));
            }
            Box::pin(self.run(command)).await?;
            ui::check_output()?;
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn run(&self, command: ShellCommand) -> Result<()> {
        let (tree, here) = (&self.tree, &self.here());
        match command {
            ShellCommand::Ls { long, paths } if paths.is_empty() => self.list(here, long).await?,
            ShellCommand::Ls { long, paths } => {
                for path in &paths {
                    if paths.len() > 1 {
                        ui::data(format!("{path}:\n"))?;
                    }
                    self.list(&tree.resolve(here, path).await?, long).await?;
                }
            }
            ShellCommand::Cd { path } => {
                let path = tree.resolve(here, &path).await?;
                ensure!(
                    path.is_folder(),
                    Problem::new(format!("`{path}` is a file")).hint("`cat` prints it")
                );
                self.folder.replace(path);
            }
            ShellCommand::Pwd => ui::data(format!("{here}\n"))?,
            ShellCommand::Cat { paths } => {
                for path in paths {
                    let path = tree.resolve(here, &path).await?;
                    ui::data(
                        tree.read(&path)
                            .await?
                            .with_context(|| format!("`{path}` is gone"))?,
                    )?;
                }
            }
            ShellCommand::Init(options) => self.init(options).await?,
            ShellCommand::Config { name, flavor } => self.configure(name, flavor).await?,
            ShellCommand::Plan { name } => match &self.drafted(name).await?[..] {
                [] => event::note(format_args!("there is no draft in `{here}`")),
                folders => tree.plan(folders).await?,
            },
            ShellCommand::Save {
                name,
                yes,
                wait,
                overwrite,
            } => {
                self.save(
                    name,
                    yes,
                    SaveOptions {
                        overwrites: overwrite,
                        waits: wait,
                    },
                )
                .await?;
            }
            ShellCommand::Discard { name } => self.discard(name).await?,
            ShellCommand::Rm { name, yes } => self.remove(&name, yes).await?,
            ShellCommand::Version => match here.provider() {
                Some(name) => {
                    let versions = tree.describe(&TreePath::Provider(name.into())).await?;
                    ensure!(!versions.is_empty(), "no version of `{name}` is installed");
                    ui::data(format!("{name} {versions}\n"))?;
                }
                None => ui::data(porter::version() + "\n")?,
            },
            ShellCommand::Help { command: None } => ui::show_described(&commands_for(here))?,
            ShellCommand::Help {
                command: Some(name),
            } => {
                let mut grammar = ShellCommand::command();
                let command = grammar
                    .find_subcommand_mut(&name)
                    .with_context(|| unknown(&name))?;
                ui::data(command.render_help().to_string())?;
            }
            ShellCommand::Exit => {}
        }
        Ok(())
    }

    pub fn here(&self) -> TreePath {
        self.folder.borrow().clone()
    }

    async fn list(&self, path: &TreePath, is_long: bool) -> Result<()> {
        let entries = if path.is_folder() {
            self.tree.list(path).await?
        } else {
            vec![path.clone()]
        };
        if entries.is_empty() && *path == TreePath::Root {
            event::note(
                "no infrastructure provider is installed; `init --providers=NAME` installs one",
            );
        }
        if !is_long {
            return Ok(ui::show_names(&Vec::from_iter(
                entries.iter().map(TreePath::name),
            ))?);
        }
        let mut rows = Vec::new();
        for entry in entries {
            rows.push((entry.name(), self.tree.describe(&entry).await?));
        }
        Ok(ui::show_described(&rows)?)
    }

    async fn init(&self, options: InitOptions) -> Result<()> {
        let link = &self.tree.link;
        let settings = Init {
            providers: options.providers,
            is_local: options.local,
            node_image: options.node_image,
            avoids_operator: options.no_operator,
            target: if options.local {
                Target::default()
            } else {
                link.target()
            },
            lookup: self.tree.lookup.clone(),
        };
        let result = Box::pin(link.session.init(&settings)).await;
        link.refresh();
        result?;
        if options.local {
            link.go_local().await?;
            self.folder.replace(TreePath::Root);
        }
        Ok(())
    }

    async fn configure(&self, name: Option<String>, flavor: Option<String>) -> Result<()> {
        let (tree, here) = (&self.tree, self.here());
        let folder = match name {
            Some(name) => tree.cluster_named(&here, &name).await?,
            None => here
                .cluster()
                .cloned()
                .context("`config` needs a cluster's name here")?,
        };
        let had_draft = tree.has_draft(&folder).await?;
        let (text, seen) = match (tree.spec(&folder).await?, flavor) {
            (Some(spec), None) => spec,
            (Some(_), Some(_)) => bail!(
                Problem::new(format!(
                    "`--flavor` is for a new cluster, and `{folder}` has a spec"
                ))
                .hint("change its `flavor` in the editor, or `discard` the draft first")
            ),
            // If the cluster is created while the editor is open, that is a change too.
            (None, flavor) => (
                tree.starter(&folder, flavor.as_deref()).await?,
                Some(Default::default()),
            ),
        };
        let (command, input) = match (&self.audience, editor::chosen()) {
            (Audience::Terminal(_), chosen) => (chosen.or(Some("vi".into())), Stdio::inherit()),
            (Audience::Argument, chosen) => (chosen, Stdio::inherit()),
            (Audience::Pipe, chosen) => (chosen, Stdio::null()),
        };
        let is_edited = command.is_some();
        let mut bytes = text.clone().into_bytes();
        if let Some(command) = command {
            self.is_editing.set(true);
            let edited = editor::edit(&command, &folder.name, &text, input).await;
            self.is_editing.set(false);
            bytes = edited?;
        }
        ensure!(
            !bytes.is_empty(),
            "the file is empty, so nothing was changed"
        );
        let is_live = seen.as_ref().is_some_and(|baseline| !baseline.is_empty());
        // A draft may have been edited, saved or discarded elsewhere meanwhile.
        if (is_live || had_draft) && bytes == text.as_bytes() {
            event::note(format_args!("`{folder}` is unchanged"));
            return Ok(());
        }
        match tree.write_spec(&folder, &bytes, seen).await? {
            Some(fault) if is_edited => {
                bail!(fault.hint("the draft is kept; `config` opens it again"))
            }
            _ if tree.has_draft(&folder).await? => event::note(format_args!(
                "`{folder}` has a draft; `plan` shows what it changes, and `save` applies it"
            )),
            _ => event::note(format_args!("`{folder}` is unchanged")),
        }
        Ok(())
    }

    async fn save(&self, name: Option<String>, agrees: bool, options: SaveOptions) -> Result<()> {
        let folders = self.drafted(name).await?;
        if folders.is_empty() {
            event::note(format_args!(
                "there is no draft in `{}`, so nothing was saved",
                self.here()
            ));
            return Ok(());
        }
        let confirm = async || {
            self.confirm(agrees, "Apply this plan? [y/N] ", &["y", "Y", "yes"])
                .await
        };
        self.tree.save(&folders, options, confirm).await?;
        for folder in folders {
            event::note(format_args!(
                "saved; `cat {folder}/status` shows how far it is"
            ));
        }
        Ok(())
    }

    async fn discard(&self, name: Option<String>) -> Result<()> {
        match &self.drafted(name).await?[..] {
            [] => event::note(format_args!("there is no draft in `{}`", self.here())),
            [folder] => {
                ensure!(
                    self.tree.has_draft(folder).await?,
                    "`{folder}` has no draft"
                );
                self.tree.discard(folder).await?;
                event::note(format_args!("dropped the draft of `{folder}`"));
                self.leave_if_gone(folder).await?;
            }
            several => {
                let names = Vec::from_iter(several.iter().map(ToString::to_string));
                let problem = Problem::new(format!(
                    "there are {} here",
                    counted(several.len(), "draft")
                ));
                bail!(problem.hint(format!("name one of `{}`", names.join("`, `"))));
            }
        }
        Ok(())
    }

    async fn remove(&self, name: &str, agrees: bool) -> Result<()> {
        let folder = self.tree.cluster_named(&self.here(), name).await?;
        // Other commands take a `spec` for its cluster. Here that would delete far more than was named.
        if let Ok(path) = self.tree.resolve(&self.here(), name).await {
            ensure!(
                path.is_folder(),
                Problem::new(format!(
                    "`{path}` is a file, and `rm` deletes only clusters"
                ))
                .hint("`discard NAME` drops a draft")
            );
        }
        let question = format!("This deletes `{folder}` and its machines. Type its name again: ");
        let confirm = async || {
            self.confirm(agrees, &question, &[&folder.name, &folder.id.name])
                .await
        };
        self.tree.remove(&folder, confirm).await?;
        self.leave_if_gone(&folder).await
    }

    async fn leave_if_gone(&self, folder: &ClusterFolder) -> Result<()> {
        if self.here().cluster() == Some(folder) && self.tree.spec(folder).await?.is_none() {
            self.folder
                .replace(TreePath::Provider(folder.provider.clone()));
        }
        Ok(())
    }

    async fn drafted(&self, name: Option<String>) -> Result<Vec<ClusterFolder>> {
        match name {
            Some(name) => Ok(vec![self.tree.cluster_named(&self.here(), &name).await?]),
            None => self.tree.drafted(&self.here()).await,
        }
    }

    async fn confirm(&self, agrees: bool, question: &str, answers: &[&str]) -> Result<()> {
        if agrees || self.agrees {
            return Ok(());
        }
        let Audience::Terminal(keyboard) = &self.audience else {
            bail!(
                Problem::new("nothing was changed, since a script is asked no questions")
                    .hint("add `--yes`")
            );
        };
        match keyboard.read(question.into(), false).await? {
            Typed::Line(answer) if answers.contains(&answer.trim()) => Ok(()),
            _ => bail!("that was not confirmed, so nothing was changed"),
        }
    }
}

fn parse(words: &[String]) -> Result<ShellCommand> {
    let name = words.first().map_or("", String::as_str);
    ensure!(
        ShellCommand::command().find_subcommand(name).is_some(),
        unknown(name)
    );
    match ShellCommand::try_parse_from(words) {
        Err(error) if error.use_stderr() => {
            let text = error.to_string();
            let complaint = text
                .trim_start_matches("error: ")
                .split("\n\n")
                .next()
                .unwrap_or_default();
            bail!(Problem::new(complaint).hint(format!("`help {name}` explains it")))
        }
        Err(_) => Ok(ShellCommand::Help {
            command: Some(name.into()),
        }),
        Ok(command) => Ok(command),
    }
}

fn unknown(name: &str) -> Problem {
    Problem::new(format!("there is no command `{name}`")).hint("`help` lists the commands")
}
