//! Generated edits and drift, applied by the mixin and by the real `kubectl apply` to twins of each object.
//!
//! `TEST_MERGE_ROUNDS` makes it longer, and `TEST_MERGE_SEED` gives other cases.

use super::kinds::{Choices, Kind};
use crate::support::*;
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

const OBJECTS_PER_KIND: usize = 2;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

type Path = Vec<String>;

/// An object's values by path. A list item is known by its name or port, if it has one.
fn leaves(object: &Value) -> BTreeMap<Path, Value> {
    fn collect(path: Path, value: &Value, all: &mut BTreeMap<Path, Value>) {
        let key = |item: &Value| {
            ["containerPort", "port", "name"]
                .iter()
                .find_map(|key| item.get(key))
                .map(Value::to_string)
        };
        let children: Option<Vec<(String, &Value)>> = match value {
            Value::Object(map) => Some(
                map.iter()
                    .map(|(key, value)| (key.clone(), value))
                    .collect(),
            ),
            Value::Array(items) => items.iter().map(|item| Some((key(item)?, item))).collect(),
            _ => None,
        };
        match children {
            Some(children) if !children.is_empty() => {
                children
                    .into_iter()
                    .for_each(|(key, child)| collect([&path[..], &[key]].concat(), child, all));
            }
            _ => _ = all.insert(path, value.clone()),
        }
    }
    let mut all = BTreeMap::new();
    collect(Vec::new(), object, &mut all);
    all
}

fn differing(one: &Value, other: &Value) -> BTreeSet<Path> {
    let (one, other) = (leaves(one), leaves(other));
    one.keys()
        .chain(other.keys())
        .filter(|path| one.get(*path) != other.get(*path))
        .cloned()
        .collect()
}

/// The merge patch from one manifest to another.
fn patch_between(before: &Value, after: &Value) -> Value {
    let (Some(old), Some(new)) = (before.as_object(), after.as_object()) else {
        return after.clone();
    };
    let changed = old
        .keys()
        .chain(new.keys())
        .filter(|key| before[key] != after[key]);
    changed
        .map(|key| (key.clone(), patch_between(&before[key], &after[key])))
        .collect()
}

struct Twins<'a> {
    kind: &'a Kind,
    name: String,
    choices: Choices,
    /// The manifest of the round before. Null for a new object.
    applied: Value,
    /// What another writer has changed.
    drifted: BTreeSet<Path>,
}

impl<'a> Twins<'a> {
    fn new(kind: &'a Kind, random: &mut Rng) -> Self {
        Self {
            kind,
            name: unique("twin"),
            choices: kind.draw(random),
            applied: Value::Null,
            drifted: BTreeSet::new(),
        }
    }

    fn manifest(&self, site: &Site) -> Value {
        let suffix = if self.kind.is_namespaced {
            String::new()
        } else {
            format!("-{}", site.namespace)
        };
        self.kind
            .manifest(&self.choices, &format!("{}{suffix}", self.name))
    }

    fn path(&self, site: &Site) -> String {
        let manifest = self.manifest(site);
        let text = |pointer| manifest.pointer(pointer).unwrap().as_str().unwrap();
        let root = if text("/apiVersion") == "v1" {
            "api"
        } else {
            "apis"
        };
        let scope = if self.kind.is_namespaced {
            format!("namespaces/{}/", site.namespace)
        } else {
            String::new()
        };
        let plural = format!("{}s", text("/kind").to_lowercase())
            .replace("sss", "sses")
            .replace("cys", "cies");
        format!(
            "/{root}/{}/{scope}{plural}/{}",
            text("/apiVersion"),
            text("/metadata/name")
        )
    }

    fn live(&self, site: &Site) -> Value {
        let Some(live) = site.cluster.get_path(&self.path(site)) else {
            return Value::Null;
        };
        let mut live = comparable(
            &serde_json::from_str(&live.to_string().replace(&site.namespace, "SITE")).unwrap(),
        );
        live.as_object_mut().unwrap().remove("status");
        live
    }

    /// Another writer makes an edit of its own, or adds a label. The server may refuse that.
    fn drift(&mut self, sites: [&Site; 2], random: &mut Rng) {
        let edited = self.choices.edited(random.usize(1..4), random);
        let mut patch = patch_between(
            &self.kind.manifest(&self.choices, ""),
            &self.kind.manifest(&edited, ""),
        );
        if random.u8(..4) == 0 {
            json_patch::merge(
                &mut patch,
                &json!({"metadata": {"labels": {"foreign": "a"}}}),
            );
        }
        let before = self.live(sites[0]);
        sites
            .iter()
            .for_each(|site| _ = site.cluster.patch(&self.path(site), &patch));
        self.drifted
            .extend(differing(&before, &self.live(sites[0])));
    }

    /// Which of the differences in `docs/reference/differences.md` explains that at `path`.
    fn intended(
        &self,
        path: &Path,
        manifest: &Value,
        before: &Value,
        ours: &Value,
    ) -> Option<&'static str> {
        if let [data, key] = &path[..]
            && data == "data"
            && self.applied["stringData"][key].is_string()
            && manifest["stringData"][key].is_null()
            && manifest["data"][key].is_null()
            && ours["data"][key].is_null()
        {
            return Some("a key of `stringData` went");
        }
        if path[..] == ["metadata", "finalizers"] {
            let finalizers = |object: &Value| {
                object["metadata"]["finalizers"]
                    .as_array()
                    .cloned()
                    .unwrap_or_default()
            };
            let theirs = finalizers(before)
                .into_iter()
                .filter(|name| !finalizers(&self.applied).contains(name));
            let expected: BTreeSet<String> = theirs
                .chain(finalizers(manifest))
                .map(|name| name.to_string())
                .collect();
            return (expected == finalizers(ours).iter().map(Value::to_string).collect())
                .then_some("a finalizer stayed");
        }
        let (given, before, ours) = (leaves(manifest), leaves(before), leaves(ours));
        let is_given = |field: &[String]| {
            given.iter().any(|(path, value)| {
                path.starts_with(field) && (!value.is_null() || path.len() > field.len())
            })
        };
        // The outermost field that the manifest leaves open. An empty map is a value only while nothing is in it.
        let open = (1..=path.len())
            .map(|length| &path[..length])
            .find(|field| !is_given(field));
        let is_kept_in = |field: &[String]| {
            let mut theirs = self.drifted.iter().filter(|path| path.starts_with(field));
            theirs.any(|path| ours.contains_key(path) && ours.get(path) == before.get(path))
        };
        let is_only_filled =
            !ours.contains_key(path) && ours.keys().any(|inner| inner.starts_with(path));
        (is_only_filled || open.is_some_and(is_kept_in)).then_some("another's field stayed")
    }
}

/// Only kubectl makes strategic patches. A custom resource takes a plain one, whoever made it.
fn author_of_patch(request: &Request, widgets: &Widgets) -> Option<&'static str> {
    if request.query("dryRun").is_some() || request.path().contains(&widgets.group) {
        return None;
    }
    match request.header("content-type")? {
        "application/strategic-merge-patch+json" => Some("patches through kubectl"),
        "application/merge-patch+json" => Some("patches of our own"),
        _ => None,
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn generated_edits_and_drift_end_as_with_kubectl_but_for_the_intended_differences() {
    let (seed, rounds) = (
        setting("TEST_MERGE_SEED", 1),
        setting("TEST_MERGE_ROUNDS", 8),
    );
    let (ours, theirs, widgets, mut random) = (
        Site::new(),
        Site::new(),
        Widgets::new(),
        Rng::with_seed(seed),
    );
    ours.run("install", &[widgets.crd()], "").success();
    let proxy = FaultProxy::start(ours.cluster, |_| Fault::Pass);
    let kubeconfig = proxy.kubeconfig_with_token(&ours.cluster.token(), &ours.namespace);
    let ours = ours.with(|mixin| mixin.kubeconfig(kubeconfig));
    let kinds = Kind::all(&widgets.group);
    let mut all: Vec<Twins> = kinds
        .iter()
        .flat_map(|kind| [kind; OBJECTS_PER_KIND])
        .map(|kind| Twins::new(kind, &mut random))
        .collect();
    let (mut counts, mut faults, mut compared) =
        (BTreeMap::<&str, usize>::new(), Vec::new(), BTreeSet::new());
    for round in 0..rounds {
        for twins in all.iter_mut().filter(|twins| !twins.applied.is_null()) {
            if random.u8(..3) == 0 {
                twins.drift([&ours, &theirs], &mut random);
            }
            twins.choices = twins
                .choices
                .edited([0, 1, 1, 2, 5][random.usize(..5)], &mut random);
        }
        let manifests = |site: &Site| {
            all.iter()
                .map(|twins| twins.manifest(site))
                .collect::<Vec<_>>()
        };
        let before: Vec<Value> = all.iter().map(|twins| twins.live(&ours)).collect();
        let step = ours.spawn("upgrade", &manifests(&ours), "");
        let input: String = manifests(&theirs)
            .iter()
            .map(|object| format!("{object}\n"))
            .collect();
        let kubectl = theirs
            .cluster
            .kubectl_with_stdin(&["apply", "-n", &theirs.namespace, "-oname", "-f-"], input);
        let step = step.wait();

        for (twins, before) in all.iter_mut().zip(before) {
            let (manifest, found, expected) = (
                twins.manifest(&ours),
                twins.live(&ours),
                twins.live(&theirs),
            );
            let name = format!("/{}", twins.name);
            let is_listed = |text: &str| {
                text.split(&name)
                    .skip(1)
                    .any(|rest| !rest.starts_with(char::is_alphanumeric))
            };
            let paths = differing(&found, &expected);
            let verdict = if !is_listed(&kubectl.stdout) {
                Some("refused by kubectl")
            } else if !is_listed(&step.stdout) {
                None
            } else if found == expected {
                Some("same")
            } else {
                let reasons = paths
                    .iter()
                    .map(|path| twins.intended(path, &manifest, &before, &found));
                reasons
                    .collect::<Option<Vec<_>>>()
                    .and_then(|reasons| reasons.first().copied())
            };
            *counts.entry(verdict.unwrap_or("unexplained")).or_default() += 1;
            if verdict.is_none() {
                let [before, found, expected] = [before, found, expected].map(|state| {
                    changed(
                        state,
                        &format!("metadata: {{annotations: {{{LAST_APPLIED}: null}}}}"),
                    )
                });
                let (applied, errors) = (
                    &twins.applied,
                    if is_listed(&step.stdout) {
                        ""
                    } else {
                        &step.stderr
                    },
                );
                faults.push(format!(
                    "round {round}, at {paths:?}\napplied: {applied}\nlive: {before}\nmanifest: {manifest}\n\
                     ours: {found}\nkubectl's: {expected}\n{errors}"
                ));
            }
            if verdict == Some("same") {
                compared.extend((!twins.applied.is_null()).then(|| manifest["kind"].to_string()));
                twins.applied = manifest;
            } else {
                *twins = Twins::new(twins.kind, &mut random);
            }
        }
    }
    for request in proxy.requests() {
        if let Some(author) = author_of_patch(&request, &widgets) {
            *counts.entry(author).or_default() += 1;
        }
    }
    eprintln!(
        "seed {seed}, {rounds} rounds, {} kinds: {counts:?}",
        compared.len()
    );
    assert!(faults.is_empty(), "seed {seed}:\n{}", faults.join("\n\n"));
    assert_eq!(compared.len(), kinds.len());
    assert!(counts["patches of our own"] > 0 && counts["patches through kubectl"] > 0);

    let settled = all.iter().filter(|twins| !twins.applied.is_null());
    let mark = ours.cluster.mark();
    ours.run(
        "upgrade",
        &settled
            .map(|twins| twins.manifest(&ours))
            .collect::<Vec<_>>(),
        "",
    )
    .success();
    assert_eq!(mark.writes_in(&ours.namespace), []);
}
