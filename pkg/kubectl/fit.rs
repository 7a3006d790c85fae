//! Fitting a kubectl to a cluster.

use anyhow::{Result, bail};

use super::config::{MIRROR_VARIABLE, VersionMatch};
use super::download::Download;
use super::policy::{self, Choice};
use super::store::{self, CachedKubectl, KubectlStore};
use super::{Config, Kubectl, KubernetesVersion};
use crate::cache;
use crate::error::Problem;
use crate::event;

/// The kubectl that a step uses.
#[derive(Clone, Debug)]
pub struct Fit {
    pub kubectl: Kubectl,
    pub version: KubernetesVersion,
    /// Ends the sentence `Using kubectl V for server V: …`.
    pub reason: String,
}

impl Fit {
    pub fn announce(&self, server: KubernetesVersion) {
        let Self {
            version, reason, ..
        } = self;
        event::note(format_args!(
            "Using kubectl {version} for server {server}: {reason}"
        ));
        if !policy::within_skew(*version, server) {
            let KubernetesVersion { major, minor, .. } = server;
            let problem = Problem::new(format!(
                "kubectl {version} is more than one minor version from the server, which Kubernetes does not support"
            ));
            let hint = format!("add `\"{major}.{minor}\"` to the mixin's `extraClientVersions`");
            event::warn(problem.hint(hint));
        }
    }
}

/// Chooses the kubectl for `server`, and downloads it if need be.
pub async fn fit(
    config: &Config,
    on_path: &Kubectl,
    on_path_version: KubernetesVersion,
    server: KubernetesVersion,
) -> Result<Fit> {
    let policy = config.dynamic_download;
    let mut at_hand = AtHand {
        on_path,
        on_path_version,
        spares: store::extras(),
    };
    // A step that needs no spare leaves the cache alone.
    if !policy.version_match.holds(on_path_version, server) {
        at_hand.spares.extend(
            cache::folders()
                .iter()
                .flat_map(|root| KubectlStore::in_cache(root).spares()),
        );
    }
    loop {
        let (version, why) =
            match policy::choose(policy, server, on_path_version, &at_hand.versions()) {
                Choice::PathMatches => (on_path_version, "matches"),
                Choice::SpareMatches(version) => (version, "matches"),
                Choice::PathIsNewer => (
                    on_path_version,
                    "is newer, and `useBackwardsCompatible` is on",
                ),
                Choice::Nearest(version) => (
                    version,
                    "is the nearest at hand, and downloads are disabled",
                ),
                Choice::Download => break,
            };
        if let Some(fit) = at_hand.take(version, why) {
            return Ok(fit);
        }
    }

    let error = match download(config, server).await {
        Ok(fit) => return Ok(fit),
        Err(error) => error,
    };
    let (os, architecture) = store::platform();
    let failure = Problem::of(&error)
        .within(format_args!(
            "cannot download kubectl {server} for {os}/{architecture}"
        ))
        .hint(format!(
            "name another mirror in `mirror` or `{MIRROR_VARIABLE}`, build this version in with \
             `extraClientVersions`, or turn downloads off with `dynamicDownload.disabled`"
        ));
    if policy.version_match == VersionMatch::Exact {
        bail!(failure);
    }
    event::warn(failure);
    loop {
        let nearest = policy::nearest(server, on_path_version, &at_hand.versions());
        if let Some(fit) = at_hand.take(nearest, "is the nearest at hand, and the download failed")
        {
            return Ok(fit);
        }
    }
}

async fn download(config: &Config, server: KubernetesVersion) -> Result<Fit> {
    let download = Download {
        mirror: config.mirror()?,
        version_match: config.dynamic_download.version_match,
        server,
    };
    let (spare, fresh) = download.run().await?;
    let reason = if fresh {
        format!("downloaded from {}", download.mirror)
    } else {
        "the cached one matches".into()
    };
    Ok(Fit {
        kubectl: spare.kubectl,
        version: spare.version,
        reason,
    })
}

struct AtHand<'a> {
    on_path: &'a Kubectl,
    on_path_version: KubernetesVersion,
    spares: Vec<CachedKubectl>,
}

impl AtHand<'_> {
    fn versions(&self) -> Vec<KubernetesVersion> {
        self.spares.iter().map(|spare| spare.version).collect()
    }

    /// The kubectl of that version. One that proves damaged is forgotten, so that the caller can choose again.
    fn take(&mut self, version: KubernetesVersion, why: &str) -> Option<Fit> {
        let fit = |kubectl, which| {
            Some(Fit {
                kubectl,
                version,
                reason: format!("{which} {why}"),
            })
        };
        if version == self.on_path_version {
            return fit(self.on_path.clone(), "the one on PATH");
        }
        let spare = self.spares.remove(
            self.spares
                .iter()
                .position(|spare| spare.version == version)?,
        );
        if spare.is_intact() {
            return fit(
                spare.kubectl,
                if spare.cached {
                    "the cached one"
                } else {
                    "the built-in extra one"
                },
            );
        }
        event::warn(format_args!(
            "`{}` is damaged and will not be used",
            spare.kubectl.path.display()
        ));
        None
    }
}
