//! What must hold before an install or upgrade writes anything.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::layout::Layout;
use super::management_cluster::ManagementCluster;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Contract, Release, check_contracts};
use crate::client::ApiResource;
use crate::error::Problem;
use crate::object::{Crd, Fields, Object};

/// How many minor versions Cluster API's own providers may advance at once, from v1.10 on.
const SKEW: u64 = 3;
const FIRST_MINOR_WITH_SKEW: u64 = 10;
const SKIP_NAME_CHECK: &str = "clusterctl.cluster.x-k8s.io/skip-crd-name-preflight-check";
/// A provider's CRDs have this label, followed by a contract, for each contract that they keep.
const CONTRACT_LABEL: &str = "cluster.x-k8s.io/";

pub fn version_step(before: &Installed, release: &Release) -> Result<()> {
    let (label, from, to) = (&before.label, &before.version, &release.version);
    ensure!(
        to >= from,
        Problem::new(format!(
            "{before} cannot be downgraded to {to}: its CRDs and objects may no longer suit that \
             version"
        ))
        .hint(format!("name {from} or a later version"))
    );
    let is_bound = label.is_core() || label.name() == "kubeadm";
    if is_bound && from.major() == 1 && to.major() == 1 && from.minor() >= FIRST_MINOR_WITH_SKEW {
        let furthest = from.minor().saturating_add(SKEW);
        ensure!(
            to.minor() <= furthest,
            Problem::new(format!(
                "{before} cannot go straight to {to}: it may advance at most {SKEW} minor \
                 versions at once"
            ))
            .hint(format!("upgrade to a v1.{furthest} release first"))
        );
    }
    Ok(())
}

/// Every provider, named in the step or not, must fit the core provider and its own other instances.
pub fn contracts(
    management_cluster: &ManagementCluster,
    releases: &[Release],
    layout: &Layout,
) -> Result<()> {
    let cores = releases
        .iter()
        .filter(|release| release.provider.label.is_core());
    let new_core = cores.map(|release| release.contract).max();
    if let Some(core) = new_core.or(management_cluster.core_contract) {
        check_contracts(core, releases)?;
    }
    let is_untouched = |one: &&Installed| {
        !releases
            .iter()
            .any(|release| release.provider.label == one.label)
    };
    for one in management_cluster.installed.iter().filter(is_untouched) {
        let kept = one.contract.map_or_else(
            || labelled_contracts(management_cluster, one),
            |contract| vec![contract.as_str()],
        );
        let fits = |core: Contract| {
            kept.iter()
                .filter_map(|name| Contract::named(name))
                .any(|it| core.accepts(it))
        };
        if let Some(core) = new_core.filter(|core| !kept.is_empty() && !fits(*core)) {
            bail!(
                Problem::new(format!(
                    "a core provider of the contract {core} cannot work with the installed {one} \
                     ({})",
                    kept.join(", ")
                ))
                .hint(
                    "name a version of it that fits in this step, or choose another `cluster-api`"
                )
            );
        }
    }
    for release in releases {
        for other in layout.instances_of(&release.provider.label) {
            let contract = other
                .contract
                .or_else(|| release.contract_of(&other.version));
            if let Some(contract) = contract.filter(|contract| *contract != release.contract) {
                bail!(
                    Problem::new(format!(
                        "{release} keeps the contract {}, and {other} keeps {contract}, yet they \
                         would share CRDs",
                        release.contract
                    ))
                    .hint("upgrade all instances in one step, to versions of one contract")
                );
            }
        }
    }
    Ok(())
}

fn labelled_contracts<'a>(
    management_cluster: &'a ManagementCluster,
    provider: &Installed,
) -> Vec<&'a str> {
    let labels = management_cluster
        .crds_of(&provider.label)
        .into_iter()
        .filter_map(|crd| crd["metadata"]["labels"].as_object());
    let names = labels
        .flat_map(|labels| labels.keys())
        .filter_map(|key| key.strip_prefix(CONTRACT_LABEL));
    let mut names: Vec<&str> = names.filter(|name| name.starts_with("v1")).collect();
    names.sort_unstable();
    names.dedup();
    names
}

/// Cluster API works out a CRD's name from its kind, so it would never find one that is named otherwise.
pub fn crd_names(release: &Release, objects: &[Object]) -> Result<()> {
    for crd in objects
        .iter()
        .filter(|object| object.is_crd() && object.annotation(SKIP_NAME_CHECK).is_none())
    {
        let (group, kind) = Crd::new(crd).group_kind();
        let plural = crd
            .name()
            .strip_suffix(&format!(".{group}"))
            .unwrap_or_default();
        ensure!(
            is_plural_of(kind, plural),
            Problem::new(format!(
                "{release}: {}: the CRD `{}` must be named after the plural of its kind, as in \
                 `{}.{group}`",
                crd.origin,
                crd.name(),
                ApiResource::guessed("", kind, true).plural
            ))
            .hint(format!(
                "if Cluster API never refers to this kind, the provider can annotate the CRD with \
                 `{SKIP_NAME_CHECK}`"
            ))
        );
    }
    Ok(())
}

/// English has more plurals than a rule can give, so any regular one passes, as does a kind that ends in `s` or
/// `data`, or one of the common irregular ones.
fn is_plural_of(kind: &str, plural: &str) -> bool {
    const ENDINGS: [(&str, &str); 11] = [
        ("", "s"),
        ("", "es"),
        ("y", "ies"),
        ("s", "s"),
        ("data", "data"),
        ("is", "es"),
        ("ex", "ices"),
        ("ix", "ices"),
        ("f", "ves"),
        ("um", "a"),
        ("a", "ae"),
    ];
    let kind = kind.to_lowercase();
    ENDINGS.iter().any(|(one, many)| {
        kind.strip_suffix(one)
            .is_some_and(|stem| plural.strip_suffix(many) == Some(stem))
    })
}

/// Objects that are stored in a version that their CRD has lost could never be read again.
pub fn stored_versions<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    live_crds: &[Value],
) -> Result<()> {
    let mut losses = Vec::new();
    for crd in objects.into_iter().filter(|object| object.is_crd()) {
        let live = live_crds.iter().filter(|live| live.name() == crd.name());
        for stored in live.flat_map(|live| Crd::new(live).stored_versions()) {
            if Crd::new(crd).version(stored).is_none() {
                losses.push(format!("{}: `{}` lacks `{stored}`", crd.origin, crd.name()));
            }
        }
    }
    ensure!(
        losses.is_empty(),
        Problem::new(format!(
            "a CRD would lose a version in which objects may be stored, so nothing was \
                 changed:\n  {}",
            losses.join("\n  ")
        ))
        .hint(
            "first run a release that has both versions, until the old one has left the CRD's \
             `status.storedVersions`"
        )
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crd_must_be_named_after_a_plural_of_its_kind() {
        for (kind, plural) in [
            ("Identity", "identities"),
            ("IPAddress", "ipaddresses"),
            ("Metal3Data", "metal3datas"),
        ] {
            assert!(is_plural_of(kind, plural), "{kind}");
        }
        for plural in ["widget", "gadgets", ""] {
            assert!(!is_plural_of("Widget", plural), "{plural}");
        }
    }
}
