//! The first `spec` of a new cluster, written from its provider's release.

use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::path::ClusterFolder;
use super::spec::{field, identity};
use super::state::ClusterTree;
use crate::capi::provider::Version;
use crate::capi::template::{BUILT_IN, KUBERNETES_VERSION, WORKER_MACHINE_COUNT};
use crate::capi::variables::Variables;
use crate::error::Problem;
use crate::event::Activity;
use crate::session::catalog::{self, Flavor, ReleaseContents};
use crate::shell::live::INFRASTRUCTURE_PREFIX;

impl ClusterTree {
    /// With no `flavor`, from the default template, or else from the first.
    pub async fn starter(&self, folder: &ClusterFolder, flavor: Option<&str>) -> Result<String> {
        let release = self.release(&folder.provider).await?;
        let chosen = match flavor {
            Some(name) => release
                .flavors
                .iter()
                .find(|it| it.name.as_deref().unwrap_or_default() == name),
            None => release.flavors.iter().min_by_key(|it| &it.name),
        };
        let names = Vec::from_iter(release.flavors.iter().filter_map(|it| it.name.as_deref()));
        if let (None, Some(flavor), false) = (chosen, flavor, release.flavors.is_empty()) {
            let problem = Problem::new(format!(
                "{} {} has no flavor `{flavor}`",
                release.name, release.version
            ));
            bail!(problem.hint(format!("its flavors are `{}`", names.join("`, `"))));
        }
        let mut text = format!(
            "# A new cluster from {} {}. Fill in what is empty, and `save` it.\n{}",
            release.name,
            release.version,
            identity(folder, None)
        );
        let active = flavor.or(chosen.and_then(|it| it.name.as_deref()));
        text += "\n# Each flavor has variables of its own, which `config NAME --flavor FLAVOR` writes out.\n";
        text.extend(active.map(|name| field("flavor", name)));
        for name in names {
            if Some(name) != active {
                text += &commented(&field("flavor", name));
            }
        }
        let Some(chosen) = chosen else {
            return Ok(
                text + "# The release lists no template. This names a file or a URL of your own:\n# template: cluster.yaml\n"
            );
        };
        let version = self.link.lists().await?.client().server_version.to_string();
        text += &format!("\n{}\n", built_in_fields(chosen, version));
        Ok(text + &variables(chosen, &self.lookup.open().await?.variables))
    }

    pub async fn flavors(&self, provider: &str) -> Result<Vec<String>> {
        Ok(self
            .release(provider)
            .await?
            .flavors
            .iter()
            .filter_map(|it| it.name.clone())
            .collect())
    }

    /// The installed one.
    async fn release(&self, provider: &str) -> Result<Rc<ReleaseContents>> {
        let versions = self
            .link
            .lists()
            .await?
            .providers()
            .await?
            .remove(provider)
            .with_context(|| {
                Problem::new(format!("no provider `{provider}` is installed"))
                    .hint("`init --providers=NAME` installs one")
            })?;
        let newest = versions
            .iter()
            .filter_map(|it| it.parse::<Version>().ok())
            .max();
        let version = newest
            .map(|version| format!(":{version}"))
            .unwrap_or_default();
        let name = format!("{INFRASTRUCTURE_PREFIX}{provider}{version}");
        if let Some(release) = self.releases.borrow().get(&name) {
            return Ok(release.clone());
        }
        let _activity = Activity::start(format_args!("reading the templates of {name}"));
        let release = Rc::new(Box::pin(catalog::release(&self.lookup, &name)).await?);
        self.releases.borrow_mut().insert(name, release.clone());
        Ok(release)
    }
}

/// The version is the management cluster's, as one that is known to exist.
fn built_in_fields(flavor: &Flavor, version: String) -> String {
    let mut text = String::new();
    for name in BUILT_IN {
        if flavor
            .variables
            .iter()
            .any(|variable| variable.name == name)
        {
            text += &match name {
                KUBERNETES_VERSION => field("kubernetesVersion", version.as_str()),
                WORKER_MACHINE_COUNT => field("workerMachineCount", 1),
                _ => field("controlPlaneMachineCount", 1),
            };
        }
    }
    text
}

/// No value of `given` is written, since many are credentials.
fn variables(flavor: &Flavor, given: &Variables) -> String {
    let (mut required, mut set, mut optional) = (String::new(), String::new(), String::new());
    for variable in &flavor.variables {
        let name = variable.name.as_str();
        match &variable.default {
            _ if BUILT_IN.contains(&name) => {}
            _ if given.get(name).is_some() => set += &format!("# {name}:\n"),
            Some(default) => optional += &commented(&field(name, default.as_str())),
            None => required += &format!("{name}:\n"),
        }
    }
    let mut text = String::from("variables:\n");
    for (heading, lines) in [
        ("Required", required),
        (
            "Set in the environment or in clusterctl's configuration",
            set,
        ),
        ("Optional, with their defaults", optional),
    ] {
        if !lines.is_empty() {
            text += &format!("  # {heading}\n");
            text.extend(lines.lines().map(|line| format!("  {line}\n")));
        }
    }
    text
}

fn commented(text: &str) -> String {
    text.lines().map(|line| format!("# {line}\n")).collect()
}
