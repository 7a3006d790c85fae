//! One cluster's objects as they are to be, given its template and what exists.

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;

use super::entry_record::EntryRecord;
use super::inventory::ClusterInventory;
use super::kept::{LiveValues, Recovered};
use super::{GROUP, Role};
use crate::capi::api::IDENTITY;
use crate::capi::provider::Release;
use crate::capi::template::{
    self, BUILT_IN, ClassRef, Template, TemplateFinder, WORKER_MACHINE_COUNT,
};
use crate::capi::variables::{Values, Variables};
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, Object, ObjectId};

/// What a step's clusters share.
pub struct Surroundings<'a> {
    pub view: ClusterView<'a>,
    pub templates: &'a TemplateFinder<'a>,
    /// The step's.
    pub variables: &'a Variables,
}

pub struct Desired {
    pub(super) id: ObjectId,
    /// Those of its classes, then its own.
    pub(super) objects: Vec<Object>,
    /// What to store for the next run.
    pub(super) variables: Values,
    pub(super) entry: EntryRecord,
    pub(super) stored: Option<ClusterInventory>,
    pub(super) exists: bool,
}

impl Desired {
    /// `is_brought` tells whether the step's manifests or another of its entries bring an object.
    pub async fn work_out(
        around: &Surroundings<'_>,
        entry: &template::CheckedEntry,
        id: ObjectId,
        (template, release): (Template, Option<Release>),
        is_brought: &impl Fn(&ObjectId) -> bool,
    ) -> Result<Self> {
        let (view, namespace) = (around.view, id.namespace.as_str());
        let (live, stored) = match view.client {
            Some(management) => futures::try_join!(
                super::read(management, &id),
                ClusterInventory::read(management, &id)
            )?,
            None => (None, None),
        };
        let is_only_class = !template
            .bare_classes(
                &entry
                    .given(around.variables)
                    .overridden_by(&entry.identity(namespace)),
            )
            .is_empty();
        ensure!(
            live.as_ref().is_none_or(|live| !live.is_terminating()),
            Problem::new("it is being deleted")
                .hint("run this again when it is gone; `uninstall` waits for that")
        );
        // What a namesake left behind says nothing about a new cluster.
        let earlier = match &stored {
            Some(stored) if live.is_some() || is_only_class => stored.variables.clone(),
            _ => Default::default(),
        };
        // With no cluster to ask, a mask has to stand for itself.
        let entry = &match view.client {
            Some(_) => entry.unmasked(&earlier, around.variables)?,
            None => entry.clone(),
        };
        let mut variables =
            entry.variables(&around.variables.falling_back_to(&earlier), namespace)?;

        let (mut recovered, mut kept) = (Recovered::default(), Vec::new());
        if let (Some(management), Some(live)) = (view.client, &live) {
            let (text, (unknown, left_to_live)) = (
                &template.text,
                omitted(&template, &entry.given(around.variables), &earlier),
            );
            // A template with no Cluster only adds to one.
            let is_takeover = !super::is_ours(live)
                && text
                    .sketch(&variables)
                    .iter()
                    .any(|it| it.is(GROUP, "Cluster"));
            recovered = Recovered::find(
                management,
                text,
                &variables,
                namespace,
                unknown,
                is_takeover,
            )
            .await?;
            variables = variables.overridden_by(&recovered.values);
            kept = LiveValues::find(management, text, &variables, namespace, &left_to_live).await?;
        }

        let has = async |class: &ClassRef| {
            let id = ObjectId::new(GROUP, "ClusterClass", &class.namespace, &class.name);
            Ok(view.planned.creates(&id) || has_whole_class(view, &id).await? || is_brought(&id))
        };
        let mut release: Option<Release> = release;
        for class in ClassRef::needed_by(&template.text.sketch(&variables), namespace) {
            if release.is_none() && !has(&class).await? {
                release = around
                    .templates
                    .release_for_classes(entry, namespace)
                    .await?;
            }
        }
        let (mut rendered, absent) = template
            .render_with_classes(release.as_ref(), &variables, namespace, has)
            .await?;
        absent
            .iter()
            .try_for_each(|class| report_absent(view, class, release.as_ref()))?;
        kept.iter()
            .for_each(|kept| kept.restore(&mut rendered.objects));

        let is_new = live.is_none() && !view.planned.creates(&id) && !is_only_class;
        check_clusters(
            &rendered.objects,
            &id,
            &template,
            is_new && view.client.is_some(),
        )?;
        let has_no_count = entry
            .given(around.variables)
            .get(WORKER_MACHINE_COUNT)
            .is_none();
        if is_new && has_no_count && rendered.used.contains_key(WORKER_MACHINE_COUNT) {
            event::warn(format_args!(
                "the new cluster `{}` gets 0 workers; `workerMachineCount` sets how many",
                id.name
            ));
        }
        let is_left_to_live = |name: &String| {
            recovered.values.contains_key(name) && !recovered.lasting.contains(name)
        };
        rendered
            .used
            .retain(|name, _| !is_left_to_live(name) && !IDENTITY.contains(&name.as_str()));
        let variables = earlier.into_iter().chain(rendered.used).collect();
        let recorded = live.as_ref().and(stored.as_ref());
        let mut record = recorded.map(|it| it.entry_record()).unwrap_or_default();
        // A template with no Cluster only adds to the one that the cluster is made from.
        if rendered.objects.iter().any(|it| it.is(GROUP, "Cluster")) {
            record.note_template(&entry.source, release.as_ref());
        }

        record.note_secrets(&variables);
        Ok(Self {
            id,
            entry: record,
            objects: rendered.objects,
            variables,
            stored,
            exists: live.is_some(),
        })
    }

    /// Joins the entries of one name, such as one for a cluster's class and one for the cluster.
    pub fn join(all: Vec<Self>) -> Result<Vec<Self>> {
        let mut joined: Vec<Self> = Vec::new();
        for mut one in all {
            let Some(first) = joined.iter_mut().find(|first| first.id == one.id) else {
                joined.push(one);
                continue;
            };
            ensure!(
                !first.has_cluster() || !one.has_cluster(),
                Problem::new(format!("`clusters` names {} twice", one.id.qualified()))
                    .hint("give each cluster its own `name`")
            );
            // The template is that of the entry with the Cluster, and the secrets are those of both.
            if one.has_cluster() {
                std::mem::swap(&mut first.entry, &mut one.entry);
            }
            first.entry.masked.append(&mut one.entry.masked);
            // Each entry has all that was stored, which must not undo the other's new values.
            let stored = one.stored.unwrap_or_default().variables;
            one.variables.retain(|name, value| {
                !first.variables.contains_key(name) || stored.get(name) != Some(value)
            });
            first.variables.extend(one.variables);
            first.objects.extend(one.objects);
        }
        Ok(joined)
    }

    fn has_cluster(&self) -> bool {
        self.objects.iter().any(|it| it.is(GROUP, "Cluster"))
    }
}

/// Of the variables that the step leaves out: those that only the live objects can give a value, and those whose
/// fields keep their live values. Counts and the version are always among the latter, since others change them too.
fn omitted(template: &Template, given: &Variables, stored: &Values) -> (Vec<String>, Vec<String>) {
    let (mut unknown, mut left_to_live) = (Vec::new(), Vec::new());
    for variable in template.text.variables() {
        let name = variable.name.as_str();
        if given.get(name).is_some() || IDENTITY.contains(&name) {
            continue;
        }
        let (is_built_in, is_stored) = (BUILT_IN.contains(&name), stored.contains_key(name));
        if !is_stored {
            unknown.push(variable.name.clone());
        }
        if !is_stored || is_built_in {
            left_to_live.push(variable.name);
        }
    }
    (unknown, left_to_live)
}

/// A class that an interrupted run left without its templates does not count.
async fn has_whole_class(view: ClusterView<'_>, id: &ObjectId) -> Result<bool> {
    let Some(management) = view.client else {
        return Ok(false);
    };
    let Some(class) = super::read(management, id).await? else {
        return Ok(false);
    };
    if !super::is_ours(&class) {
        return Ok(true);
    }
    let templates: Vec<ObjectId> = super::templates_of(&class);
    let reads = templates.iter().map(|id| super::read(management, id));
    Ok(try_join_all(reads).await?.iter().all(Option::is_some))
}

/// With no cluster to ask, the class may well be there.
fn report_absent(
    view: ClusterView<'_>,
    ClassRef { namespace, name }: &ClassRef,
    release: Option<&Release>,
) -> Result<()> {
    let source = release.map_or("a provider's release".into(), Release::to_string);
    let problem = format!(
        "the ClusterClass `{name}` is not in the template, the step's manifests or {source}"
    );
    if view.client.is_some() {
        bail!(
            Problem::new(format!(
                "{problem}, and the namespace `{namespace}` does not have it"
            ))
            .hint(format!(
                "add it to `manifests`, or name a `provider` whose release has \
                 `clusterclass-{name}.yaml`"
            ))
        );
    }
    event::warn(format_args!(
        "{problem}, so the namespace `{namespace}` must have it"
    ));
    Ok(())
}

/// Everything later finds a cluster by its name. A template with no Cluster adds to one that exists.
fn check_clusters(
    objects: &[Object],
    id: &ObjectId,
    template: &Template,
    must_have_one: bool,
) -> Result<()> {
    let clusters: Vec<&Object> = objects
        .iter()
        .filter(|object| Role::of(object) == Some(Role::Cluster))
        .collect();
    if let Some(other) = clusters.iter().find(|cluster| cluster.name() != id.name) {
        bail!(
            Problem::new(format!(
                "{}: the template's Cluster is named `{}`",
                other.origin,
                other.name()
            ))
            .hint("name it `${CLUSTER_NAME}`, or make that the entry's `name`")
        );
    }
    ensure!(
        !clusters.is_empty() || !must_have_one,
        Problem::new(format!(
            "it does not exist, and the template `{}` has no Cluster",
            template.text.source()
        ))
        .hint("create the cluster from another template first")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joined_entries_mask_the_secrets_of_both() {
        let masking = |name: &str| Desired {
            id: ObjectId::new(GROUP, "Cluster", "default", "prod"),
            objects: Vec::new(),
            variables: Values::default(),
            entry: EntryRecord {
                masked: [name.to_owned()].into(),
                ..EntryRecord::default()
            },
            stored: None,
            exists: false,
        };
        let joined = Desired::join(vec![masking("A"), masking("B")]).unwrap();
        assert_eq!(Vec::from_iter(&joined[0].entry.masked), ["A", "B"]);
    }
}
