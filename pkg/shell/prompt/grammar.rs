//! The shell's commands. Help and completion come from these definitions.

use clap::{Args, CommandFactory, Parser};

use crate::shell::tree::TreePath;

#[derive(Parser)]
#[command(multicall = true, disable_help_subcommand = true)]
pub enum ShellCommand {
    /// List a folder
    Ls {
        /// Add providers' versions, clusters' health, and which have drafts
        #[arg(short)]
        long: bool,
        paths: Vec<String>,
    },
    /// Go to a folder
    Cd {
        #[arg(default_value = "/")]
        path: String,
    },
    /// Print the current folder
    Pwd,
    /// Print files
    Cat {
        #[arg(required = true)]
        paths: Vec<String>,
    },
    /// Make a management cluster, or add providers to this one
    Init(InitOptions),
    /// Edit a cluster's spec as a draft, or start a new cluster
    Config {
        /// NAME, NAME@NAMESPACE or a path [default: the current cluster]
        name: Option<String>,
        /// The template whose variables a new cluster starts with
        #[arg(long)]
        flavor: Option<String>,
    },
    /// Show what `save` would do
    Plan {
        /// [default: every draft in the current folder]
        name: Option<String>,
    },
    /// Show the plan of the drafts, ask, and apply them
    #[command(visible_alias = "apply")]
    Save {
        /// [default: every draft in the current folder]
        name: Option<String>,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Wait until the clusters are ready
        #[arg(long)]
        wait: bool,
        /// Save also where a cluster has changed since its draft began
        #[arg(long)]
        overwrite: bool,
    },
    /// Drop a draft
    Discard {
        /// [default: the only draft in the current folder]
        name: Option<String>,
    },
    /// Delete a cluster, with its machines
    Rm {
        name: String,
        /// Do not ask for the name again
        #[arg(short, long)]
        yes: bool,
    },
    /// Print the version: in a provider's folder, that provider's
    Version,
    /// List the commands for this folder, or explain one
    Help { command: Option<String> },
    /// Leave the shell; drafts are kept
    #[command(alias = "quit")]
    Exit,
}

#[derive(Args)]
pub struct InitOptions {
    /// Infrastructure providers by name, or any provider by its label
    #[arg(long, value_name = "NAME[:VERSION],…", value_delimiter = ',')]
    pub providers: Vec<String>,
    /// Use a kind cluster on this machine [default: only with no kubeconfig]
    #[arg(long)]
    pub local: bool,
    /// The node's image, for a new kind cluster [default: kind's own]
    #[arg(long, value_name = "IMAGE")]
    pub node_image: Option<String>,
    /// Install the providers directly, without cluster-api-operator
    #[arg(long)]
    pub no_operator: bool,
}

/// Each command that fits `folder`, with what it does. Given a path, the others work there too.
pub fn commands_for(folder: &TreePath) -> Vec<(String, String)> {
    let unfitting: &[&str] = match folder {
        TreePath::Root => &["config", "discard", "rm"],
        TreePath::Provider(_) => &["init"],
        TreePath::Cluster(..) => &["init", "rm"],
    };
    let mut rows = Vec::new();
    for command in ShellCommand::command().get_subcommands() {
        if !unfitting.contains(&command.get_name()) {
            let names = command.get_name_and_visible_aliases().join(", ");
            rows.push((
                names,
                command
                    .get_about()
                    .map(ToString::to_string)
                    .unwrap_or_default(),
            ));
        }
    }
    rows
}
