//! The command line. Help and completions come from these definitions.

use std::ffi::OsString;
use std::io;
use std::path::{PathBuf, absolute};

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use mixin::kubectl::Target;

use mixin::porter::{self, Selection};
use mixin::session::Lookup;
use mixin::shell::{Frontend, InitOptions, ShellSettings};
use mixin::ui::{Format, PlanStyle, Verbosity};

const EXAMPLES: &str = "\
Examples:
  kubernetes self-install
  kubernetes plan -f porter.yaml --action upgrade --param replicas=3
  kubernetes status -f porter.yaml
  kubernetes render -f porter.yaml --to rendered/
  kubernetes vendor -f porter.yaml --to vendor/
  kubernetes kubectl -- get nodes";

/// A Porter mixin that fits kubectl to each cluster, and applies manifests, Cluster API providers and clusters.
#[derive(Parser)]
#[command(name = porter::NAME, bin_name = porter::NAME, version = porter::VERSION, after_help = EXAMPLES)]
pub struct Arguments {
    /// Print each request and process; also set by PORTER_DEBUG
    #[arg(long, global = true)]
    pub debug: bool,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the steps of `install`
    #[command(after_help = "Example:\n  kubernetes install -f porter.yaml --param namespace=shop")]
    Install(Steps),
    /// Run the steps of `upgrade`
    #[command(after_help = "Example:\n  kubernetes upgrade -f porter.yaml --param replicas=3")]
    Upgrade(Steps),
    /// Run the steps of a custom action
    #[command(after_help = "Example:\n  kubernetes invoke --action dry-run -f porter.yaml")]
    Invoke(Steps),
    /// Run the steps of `uninstall`
    #[command(after_help = "Example:\n  kubernetes uninstall -f porter.yaml")]
    Uninstall(Steps),
    /// Show what steps would change, and write nothing
    #[command(
        after_help = "Examples:\n  kubernetes plan -f porter.yaml --action upgrade --param replicas=3\n  kubernetes plan -f porter.yaml -o json --exit-code"
    )]
    Plan {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
        /// Exit with 2 when anything would change, or no cluster could be asked
        #[arg(long)]
        exit_code: bool,
        /// List the unchanged objects, which are otherwise only counted
        #[arg(long)]
        show_unchanged: bool,
        /// Show long values whole, and each field of a CRD's schema
        #[arg(long)]
        full: bool,
    },
    /// Show whether what steps name is ready and as written; exit with 2 if not
    #[command(
        after_help = "Examples:\n  kubernetes status -f porter.yaml\n  kubernetes status -f porter.yaml -o json"
    )]
    Status {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
    },
    /// Print the objects that steps would send, in order, with no cluster
    #[command(
        after_help = "Examples:\n  kubernetes render -f porter.yaml\n  kubernetes render -f porter.yaml --to rendered/"
    )]
    Render {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
        /// Write a file per object into this folder
        #[arg(long, value_name = "FOLDER")]
        to: Option<PathBuf>,
    },
    /// Show a cluster's Cluster API providers, and what they could be upgraded to
    #[command(
        after_help = "Examples:\n  kubernetes providers --context prod\n  kubernetes providers -f porter.yaml -o json"
    )]
    Providers {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
    },
    /// List the variables that a bundle's providers and clusters take
    #[command(after_help = "Example:\n  kubernetes variables -f porter.yaml")]
    Variables {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
    },
    /// Copy the providers, templates and manifest URLs that a bundle names into a `repository`
    #[command(after_help = "Example:\n  kubernetes vendor -f porter.yaml --to vendor/")]
    Vendor {
        #[command(flatten)]
        steps: Steps,
        /// A folder, or a file ending in .tar.gz
        #[arg(long, value_name = "PATH")]
        to: PathBuf,
    },
    /// Print every image of a bundle, as the `images` block for its porter.yaml
    #[command(
        after_help = "Examples:\n  kubernetes images -f porter.yaml\n  kubernetes images -f porter.yaml --check"
    )]
    Images {
        #[command(flatten)]
        steps: Steps,
        #[command(flatten)]
        output: Output,
        /// Exit with 2 when the porter.yaml lacks one
        #[arg(long)]
        check: bool,
    },
    /// List the known Cluster API providers, a provider's versions, or a release's flavors and variables
    #[command(
        after_help = "Examples:\n  kubernetes catalog\n  kubernetes catalog infrastructure-aws\n  kubernetes catalog infrastructure-aws:v2.11.1 -o json"
    )]
    Catalog {
        /// A provider, or one of its releases; the version may be `latest`
        #[arg(value_name = "LABEL[:VERSION]")]
        subject: Option<String>,
        #[command(flatten)]
        places: LookupArguments,
        #[command(flatten)]
        output: Output,
    },
    /// Make a Cluster API management cluster, or add providers to one, with no porter.yaml
    #[command(
        after_help = "Examples:\n  kubernetes init --providers=aws,vsphere\n  kubernetes init --providers=docker:v1.14.0 --local\n\nProviders take their variables from the environment and from --clusterctl-config."
    )]
    Init {
        #[command(flatten)]
        options: InitOptions,
        #[command(flatten)]
        places: LookupArguments,
        /// The kubeconfig of the cluster
        #[arg(long, value_name = "FILE", conflicts_with = "local")]
        kubeconfig: Option<PathBuf>,
        /// The kubeconfig's context to use
        #[arg(long, value_name = "NAME", conflicts_with = "local", value_parser = NonEmptyStringValueParser::new())]
        context: Option<String>,
    },
    /// Browse, create and change Cluster API clusters at a prompt
    #[command(
        after_help = "Examples:\n  kubernetes shell\n  kubernetes shell -c 'cd aws; cat prod/status'"
    )]
    Shell {
        /// Run these commands, and stop at the first error [default: those of standard input]
        #[arg(short, long = "command", value_name = "COMMANDS")]
        commands: Option<String>,
        /// Answer every question with yes
        #[arg(short, long)]
        yes: bool,
        /// Also serve the files in this folder, for as long as the shell runs
        #[arg(long, value_name = "DIR")]
        mount: Option<PathBuf>,
        #[command(flatten)]
        management: Management,
    },
    /// Serve providers and their clusters as files, until interrupted; writing changes only drafts
    #[command(
        after_help = "Example:\n  kubernetes mount clusters/ &\n  grep -r --include=status waiting clusters/"
    )]
    Mount {
        /// An empty or a new folder
        dir: PathBuf,
        #[command(flatten)]
        management: Management,
    },
    /// Run the kubectl that fits the cluster
    #[command(after_help = "Example:\n  kubernetes kubectl -- --context prod get nodes")]
    Kubectl {
        /// kubectl's own arguments
        #[arg(
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "ARGS"
        )]
        arguments: Vec<OsString>,
    },
    /// Print the Dockerfile lines that install kubectl, for `porter build`
    Build(File),
    /// Check steps and configuration, for `porter lint`
    #[command(after_help = "Example:\n  kubernetes lint -f porter.yaml")]
    Lint {
        #[command(flatten)]
        steps: Steps,
        /// The form of the output [default: text for a file on a terminal, else json]
        #[arg(short, long, value_enum, value_name = "FORMAT")]
        output: Option<OutputFormat>,
    },
    /// Print the JSON Schema of steps and configuration, for `porter schema`
    Schema,
    /// Print the version
    Version(Output),
    /// Install this executable into Porter, keeping a copy of any mixin that it replaces
    #[command(
        after_help = "Examples:\n  kubernetes self-install\n  kubernetes self-install --runtime kubernetes-linux-amd64"
    )]
    SelfInstall {
        /// Porter's home [default: $PORTER_HOME, else ~/.porter]
        #[arg(long, value_name = "FOLDER")]
        porter_home: Option<PathBuf>,
        /// The linux/amd64 executable that runs steps inside bundles [default: this one]
        #[arg(long, value_name = "FILE")]
        runtime: Option<PathBuf>,
    },
    /// Print shell completions
    #[command(after_help = "Example:\n  source <(kubernetes completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// The form in which plans are shown.
    pub fn plan_format(&self) -> Format {
        match self {
            Self::Plan { output, .. } => output.format(),
            _ => Format::Text,
        }
    }

    pub fn plan_style(&self) -> PlanStyle {
        match self {
            Self::Plan {
                show_unchanged,
                full,
                ..
            } => PlanStyle {
                lists_unchanged: *show_unchanged,
                verbosity: if *full {
                    Verbosity::Full
                } else {
                    Verbosity::Brief
                },
            },
            _ => PlanStyle::default(),
        }
    }
}

#[derive(Args)]
pub struct File {
    /// Read from this file [default: standard input, else ./porter.yaml]
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Steps {
    /// A porter.yaml, or steps as Porter sends them [default: standard input, else ./porter.yaml]
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// The action whose steps to take
    #[arg(long, value_name = "NAME")]
    pub action: Option<String>,
    /// The installation that owns the steps' sets [default: Porter's, else the bundle's name]
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = NonEmptyStringValueParser::new())]
    installation: Option<String>,
    /// A value for one of the bundle's parameters
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
    /// A Porter parameter set, as YAML or JSON; later ones win, and --param wins over all
    #[arg(long = "parameter-set", value_name = "FILE")]
    parameter_sets: Vec<PathBuf>,
    /// A value for any other reference, such as bundle.credentials.token
    #[arg(long = "set", value_name = "PATH=VALUE", value_parser = assignment)]
    references: Vec<(String, String)>,
    /// Porter's relocation-mapping.json, to use the images as a published bundle does
    #[arg(long, value_name = "FILE")]
    relocation_mapping: Option<PathBuf>,
    /// The kubeconfig of the steps that name none
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the steps that name neither a context nor a kubeconfig
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    context: Option<String>,
}

impl Steps {
    /// Must be called before the working folder changes.
    pub fn selection(&self) -> io::Result<Selection> {
        Ok(Selection {
            action: self.action.clone(),
            installation: self.installation.clone(),
            is_status: false,
            parameters: self.parameters.clone(),
            parameter_sets: self.parameter_sets.clone(),
            references: self.references.clone(),
            relocation_mapping: self.relocation_mapping.clone(),
            target: Target {
                context: self.context.clone(),
                kubeconfig: self.kubeconfig.as_ref().map(absolute).transpose()?,
            },
        })
    }
}

#[derive(Args)]
pub struct LookupArguments {
    /// A folder, URL or .tar.gz, as `vendor` writes it, that serves every provider
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    repository: Option<String>,
    /// The path or URL of a clusterctl.yaml
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    clusterctl_config: Option<String>,
}

impl LookupArguments {
    pub fn lookup(&self) -> Lookup {
        Lookup {
            repository: self.repository.clone(),
            clusterctl_config: self.clusterctl_config.clone(),
        }
    }
}

/// What `shell` and `mount` show.
#[derive(Args)]
pub struct Management {
    #[command(flatten)]
    places: LookupArguments,
    /// The kubeconfig of the management cluster
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    context: Option<String>,
}

impl Management {
    pub fn shown_by(self, frontend: Frontend) -> ShellSettings {
        ShellSettings {
            target: Target {
                kubeconfig: self.kubeconfig,
                context: self.context,
            },
            lookup: self.places.lookup(),
            frontend,
        }
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim().to_owned(), value.to_owned()))
        .ok_or("it has no `=`")
}

#[derive(Args)]
pub struct Output {
    /// The form of the output
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: OutputFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum OutputFormat {
    #[value(aliases = ["plaintext", "yaml", "table"])]
    Text,
    Json,
}

impl Output {
    pub fn format(&self) -> Format {
        self.output.into()
    }
}

impl From<OutputFormat> for Format {
    fn from(format: OutputFormat) -> Self {
        match format {
            OutputFormat::Text => Self::Text,
            OutputFormat::Json => Self::Json,
        }
    }
}
