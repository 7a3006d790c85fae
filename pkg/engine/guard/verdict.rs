//! Which deletions may go ahead. Nothing here asks a server.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::cascade::Cascade;
use super::node::Node;
use crate::engine::membership::Retention;
use crate::object::ObjectId;
use crate::object::annotations::{KEEP, PRUNABLE};
use crate::object::builtin;

/// What Kubernetes' controllers make for a workload or a Service.
const GENERATED: [(&str, &str); 5] = [
    ("", "Pod"),
    ("apps", "ControllerRevision"),
    ("apps", "ReplicaSet"),
    ("batch", "Job"),
    ("discovery.k8s.io", "EndpointSlice"),
];

/// Why an object is to be deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// An uninstall names it.
    Uninstall,
    /// It is in a set that is uninstalled, and the step does not name it.
    Sweep,
    Prune,
    Replace,
}

/// A kind that could not be listed.
pub struct Gap {
    pub group: String,
    /// Empty for a group that did not say which kinds it has.
    pub kind: String,
    pub is_namespaced: bool,
    /// Whether pruning must never take an object of it.
    pub is_precious: bool,
    pub is_forbidden: bool,
    /// The namespaces in which it could be listed after all.
    pub except: BTreeSet<String>,
    /// As in messages: `clusters.cluster.x-k8s.io`.
    pub name: String,
    pub cause: String,
}

impl Gap {
    /// An empty namespace stands for the whole cluster.
    fn hides(&self, namespace: &str) -> bool {
        namespace.is_empty() || (self.is_namespaced && !self.except.contains(namespace))
    }

    fn hides_contents_of(&self, holder: &Node) -> bool {
        match &holder.defines {
            Some((group, kind)) => {
                self.group == *group && (self.kind.is_empty() || self.kind == *kind)
            }
            None => holder.is_namespace() && self.hides(&holder.id.name),
        }
    }
}

#[derive(Default)]
pub struct Case<'a> {
    /// The objects to be deleted come first, one for each intent; then whatever could go with them.
    pub nodes: Vec<Node>,
    pub intents: Vec<Intent>,
    pub gaps: Vec<Gap>,
    /// The id of the step's set.
    pub set: Option<&'a str>,
    /// Sets by id, as in "the set `shop` in web".
    pub set_names: HashMap<String, String>,
    /// What the step still wants.
    pub wanted: HashSet<&'a ObjectId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fallout {
    /// What the server deletes with the object, the irreplaceable first.
    pub along: Vec<ObjectId>,
    /// The kinds that a Namespace or CRD may hold unseen.
    pub unseen: Vec<String>,
    /// Not all of its dependents can be seen, so the garbage collector must take none. `along` is deleted one by one.
    pub orphans: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Goes(Fallout),
    /// With the reason, as a clause.
    Kept(String),
    /// Kept only for what could not be seen. A later run may know more.
    Undecided(String),
}

impl Case<'_> {
    /// A verdict for each intent.
    pub fn decide(&self) -> Vec<Decision> {
        let cascade = Cascade::new(&self.nodes);
        let roots = 0..self.intents.len();
        let mut kept: Vec<Option<Decision>> = roots
            .clone()
            .map(|root| self.own_reason(root).map(Decision::Kept))
            .collect();
        let loose_ends = self.loose_ends(&cascade);
        // What is kept may in turn keep what holds or owns it.
        let gone = loop {
            let gone = cascade.gone_with(roots.clone().filter(|root| kept[*root].is_none()));
            let mut is_settled = true;
            for root in roots.clone() {
                if kept[root].is_none() {
                    kept[root] = self
                        .objection(root, &cascade.along(root, &gone), &kept, &loose_ends)
                        .or_else(|| self.locked_claim(root, &gone));
                    is_settled &= kept[root].is_none();
                }
            }
            if is_settled {
                break gone;
            }
        };
        let verdict = |(root, kept): (usize, Option<Decision>)| match kept {
            // What an uninstall names may hold a member that would be kept on its own.
            Some(verdict) if !gone[root] => verdict,
            _ => Decision::Goes(self.fallout(root, cascade.along(root, &gone), &loose_ends)),
        };
        kept.into_iter().enumerate().map(verdict).collect()
    }

    /// Why the object stays, whatever goes with it.
    fn own_reason(&self, root: usize) -> Option<String> {
        let (node, intent) = (&self.nodes[root], self.intents[root]);
        if let Some(annotation) = self.keeping_annotation(node, intent) {
            return Some(format!("it has the annotation `{annotation}`"));
        }
        if let Some(set) = self.other_set(node, root) {
            return Some(format!("it belongs to {set}"));
        }
        match intent {
            Intent::Uninstall => None,
            _ if node.protection.is_some() => node.protection.clone(),
            _ if !node.holds_data() => None,
            Intent::Replace => Some("everything in it would go too".into()),
            _ if node.retention == Retention::Prunable => None,
            _ => Some(format!(
                "it may hold data; the annotation `{PRUNABLE}: \"true\"` lets such an object go"
            )),
        }
    }

    fn keeping_annotation(&self, node: &Node, intent: Intent) -> Option<&'static str> {
        match node.retention {
            Retention::Kept => Some(KEEP),
            Retention::KeptInSet(annotation) if self.set.is_some() || intent == Intent::Prune => {
                Some(annotation)
            }
            _ => None,
        }
    }

    /// A set of `node` on whose behalf `root` is not deleted.
    fn other_set(&self, node: &Node, root: usize) -> Option<String> {
        let own = match (self.set, &self.nodes[root].sets[..]) {
            // An uninstall with no `applySet` deletes some members of a set by name.
            (None, [only]) if self.intents[root] == Intent::Uninstall => Some(only.as_str()),
            (set, _) => set,
        };
        let id = node.sets.iter().find(|id| Some(id.as_str()) != own)?;
        Some(
            self.set_names
                .get(id)
                .cloned()
                .unwrap_or_else(|| format!("the set `{id}`")),
        )
    }

    fn objection(
        &self,
        root: usize,
        along: &BTreeSet<usize>,
        kept: &[Option<Decision>],
        loose_ends: &[(&str, &Gap)],
    ) -> Option<Decision> {
        for position in self.irreplaceable_first(along) {
            let (node, is_kept) = (
                &self.nodes[position],
                kept.get(position).map(Option::is_some),
            );
            if is_kept == Some(false) || (node.is_terminating && !node.is_cluster) {
                continue;
            }
            if let Some(remark) = self.must_stay(node, root, is_kept == Some(true)) {
                let name = if node.id.namespace == self.nodes[root].id.namespace
                    || self.nodes[root].is_namespace()
                {
                    node.id.to_string()
                } else {
                    node.id.qualified()
                };
                return Some(Decision::Kept(format!("{name} would go with it{remark}")));
            }
        }
        let gap = [root]
            .iter()
            .chain(along)
            .find_map(|at| self.blind_spot(&self.nodes[*at], root, loose_ends))?;
        Some(Decision::Undecided(format!(
            "what would go with it is unknown: {} cannot be listed: {}",
            gap.name, gap.cause
        )))
    }

    /// Keeps a Secret with generated values for the sake of a claim that stays.
    fn locked_claim(&self, root: usize, gone: &[bool]) -> Option<Decision> {
        let secret = &self.nodes[root];
        if secret.used_claims.is_empty() {
            return None;
        }
        let namespace = &secret.id.namespace;
        for (node, is_gone) in self.nodes.iter().zip(gone) {
            let stays = node.is_claim() && !node.is_ephemeral && !is_gone && !node.is_terminating;
            if stays && node.id.namespace == *namespace && secret.used_claims.has(&node.id.name) {
                return Some(Decision::Kept(format!(
                    "{} stays, and its data may need the generated values",
                    node.id
                )));
            }
        }
        let hides_claims = |gap: &&Gap| gap.kind == "PersistentVolumeClaim" && gap.hides(namespace);
        let gap = self.gaps.iter().find(hides_claims)?;
        Some(Decision::Undecided(format!(
            "a claim may need its generated values, and claims cannot be listed: {}",
            gap.cause
        )))
    }

    /// Whether `node` must not go with `root`; if so, what to add about it.
    fn must_stay(&self, node: &Node, root: usize, is_kept: bool) -> Option<String> {
        let (owner, intent) = (&self.nodes[root], self.intents[root]);
        // What a Cluster owns is part of it, whoever applied it.
        if intent == Intent::Uninstall && owner.protection.is_some() {
            return None;
        }
        if let Some(annotation) = self.keeping_annotation(node, intent) {
            return Some(format!(", and has the annotation `{annotation}`"));
        }
        if let Some(set) = self.other_set(node, root) {
            return Some(format!(", and belongs to {set}"));
        }
        let stays = match intent {
            Intent::Uninstall => {
                node.is_cluster
                    || (node.protection.is_some()
                        && owner.is_holder()
                        && self.serves_a_cluster(node))
            }
            _ if is_kept
                || node.protection.is_some()
                || node.was_applied
                || self.wanted.contains(&node.id) =>
            {
                true
            }
            Intent::Replace => node.holds_data(),
            // Such a volume is as prunable as its claim.
            _ if node
                .reclaimed_with
                .as_ref()
                .is_some_and(|claim| self.nodes.iter().any(|it| it.uid == *claim)) =>
            {
                false
            }
            _ => node.holds_data() && node.retention != Retention::Prunable,
        };
        stays.then(String::new)
    }

    /// Whether a Cluster that is not deleted is in the object's namespace.
    fn serves_a_cluster(&self, node: &Node) -> bool {
        self.nodes[self.intents.len()..]
            .iter()
            .any(|other| other.is_cluster && other.id.namespace == node.id.namespace)
    }

    /// What hides too much of what `node` would take, when it goes with `root`.
    fn blind_spot<'g>(
        &'g self,
        node: &Node,
        root: usize,
        loose_ends: &[(&str, &'g Gap)],
    ) -> Option<&'g Gap> {
        let intent = self.intents[root];
        if node.is_holder() {
            // An account with few rights can still uninstall what it names.
            let counts = |gap: &Gap| {
                intent != Intent::Uninstall
                    || (!gap.is_forbidden && (gap.is_precious || !node.is_namespace()))
            };
            return self
                .gaps
                .iter()
                .find(|gap| gap.hides_contents_of(node) && counts(gap));
        }
        // Any other object can go without its dependents.
        let may_own_data = !builtin::is_group(&node.id.group) || node.deletes_claims;
        if may_own_data && matches!(intent, Intent::Prune | Intent::Replace) {
            return self.hidden_treasure(&node.id.namespace, loose_ends);
        }
        None
    }

    /// What keeps a claim or a Cluster in `namespace` from being seen, or from being traced to its owners.
    fn hidden_treasure<'g>(
        &'g self,
        namespace: &str,
        loose_ends: &[(&str, &'g Gap)],
    ) -> Option<&'g Gap> {
        let loose = loose_ends
            .iter()
            .find(|(place, _)| namespace.is_empty() || *place == namespace);
        self.gaps
            .iter()
            .find(|gap| gap.is_precious && gap.hides(namespace))
            .or(loose.map(|(_, gap)| *gap))
    }

    /// The namespaces where the owners of a claim or a Cluster lead into a gap.
    fn loose_ends(&self, cascade: &Cascade) -> Vec<(&str, &Gap)> {
        let is_precious =
            |at: &usize| self.nodes[*at].holds_data() || self.nodes[*at].protection.is_some();
        let mut open: Vec<usize> = (0..self.nodes.len()).filter(is_precious).collect();
        let (mut seen, mut ends) = (HashSet::new(), Vec::new());
        while let Some(position) = open.pop() {
            if !seen.insert(position) {
                continue;
            }
            let node = &self.nodes[position];
            let namespace = node.id.namespace.as_str();
            let hides_an_owner = |gap: &&Gap| {
                gap.hides(namespace) && node.owners.iter().any(|it| it.kind == gap.kind)
            };
            if cascade.owners(position).len() < node.owners.len() {
                ends.extend(
                    self.gaps
                        .iter()
                        .find(hides_an_owner)
                        .map(|gap| (namespace, gap)),
                );
            }
            open.extend(cascade.owners(position));
        }
        ends
    }

    fn irreplaceable_first(&self, positions: &BTreeSet<usize>) -> Vec<usize> {
        let mut sorted: Vec<usize> = positions.iter().copied().collect();
        sorted.sort_by_key(|at| {
            let node = &self.nodes[*at];
            (
                !node.is_cluster,
                !node.holds_data(),
                node.protection.is_none(),
                !node.was_applied,
                &node.id,
            )
        });
        sorted
    }

    fn fallout(
        &self,
        root: usize,
        mut along: BTreeSet<usize>,
        loose_ends: &[(&str, &Gap)],
    ) -> Fallout {
        let node = &self.nodes[root];
        along.retain(|position| *position >= self.intents.len());
        let orphans = builtin::is_group(&node.id.group)
            && !node.holds_data()
            && matches!(self.intents[root], Intent::Prune | Intent::Replace)
            && self
                .hidden_treasure(&node.id.namespace, loose_ends)
                .is_some();
        if orphans {
            along.retain(|at| {
                GENERATED
                    .iter()
                    .any(|(group, kind)| self.nodes[*at].is(group, kind))
            });
            if !node.has_generated_dependents() {
                along.clear();
            }
        }
        Fallout {
            along: self
                .irreplaceable_first(&along)
                .into_iter()
                .map(|at| self.nodes[at].id.clone())
                .collect(),
            unseen: self
                .gaps
                .iter()
                .filter(|gap| gap.hides_contents_of(node))
                .map(|gap| gap.name.clone())
                .collect(),
            orphans,
        }
    }
}
