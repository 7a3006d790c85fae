//! A step's manifests, with what covers only them: `prune` and `applySet`.

mod load;
mod placeholders;

use std::collections::HashSet;

use anyhow::{Result, bail};
use futures::future::join_all;

pub use load::{LoadedManifests, load};

use super::context::StepContext;
use super::settings::{Deploy, PruneBy, Remove};
use crate::client::{ApiResource, ObjectRef};
use crate::engine::{self, ApplySet, Batch, ClusterView, Operation, Pruning, Search, Unselected};
use crate::error::Problem;
use crate::manifest::Unread;
use crate::object::{Fields, Object, ObjectId, mask};

pub struct Manifests<'a> {
    pub operation: Operation<'a>,
    pub objects: Vec<ObjectRef>,
    pub set_id: Option<String>,
}

pub async fn deploy<'a>(
    step: StepContext<'a>,
    settings: &Deploy,
    loaded: LoadedManifests,
) -> Result<Manifests<'a>> {
    let LoadedManifests {
        objects,
        unselected,
        unread,
    } = loaded;
    unselected.iter().for_each(|object| mask::learn(object));
    let name = if let PruneBy::Set(name) = &settings.pruning {
        Some(name.as_str())
    } else {
        None
    };
    let home = Home::find(step, name, &objects).await?;
    let view = home.view(step.view);
    let mut batch = engine::resolve(view, objects, step.namespace, step.options).await?;
    let objects = batch.handles();
    learn_live_secrets(view, &unselected, home.namespace(step)).await;
    let unselected = Unselected::new(&unselected, home.namespace(step).unwrap_or_default());
    let mut set = home.set(step, name, &objects);
    match &mut set {
        Some(set) => set.admit(view, &mut batch).await?,
        None => engine::respect_sets(view, &mut batch, step.installation).await?,
    }
    let set_id = set.as_ref().map(|set| set.id().to_owned());
    if settings.manifests.is_empty()
        && let Some(set) = set
    {
        return Ok(Manifests {
            operation: Operation::InspectSet(set),
            objects,
            set_id,
        });
    }
    let pruning = match (set, &settings.pruning, view.client) {
        (_, _, None) => Pruning::None,
        (Some(set), ..) => Pruning::BySet(set, unselected),
        (None, PruneBy::Selector(selector), Some(client)) => {
            let search =
                Search::by_selector(client, &batch, selector, step.namespace.is_some()).await?;
            Pruning::BySelector(search, unselected)
        }
        (None, ..) => Pruning::None,
    };
    if let Some(doubt) = doubt(&unread) {
        check_nothing_is_dropped(view, &batch, &pruning, doubt).await?;
    }
    Ok(Manifests {
        operation: Operation::Apply(batch, pruning, step.options),
        objects,
        set_id,
    })
}

pub async fn remove<'a>(
    step: StepContext<'a>,
    settings: &'a Remove,
    loaded: LoadedManifests,
) -> Result<Manifests<'a>> {
    loaded
        .unselected
        .iter()
        .for_each(|object| mask::learn(object));
    let (name, options) = (settings.set.as_deref(), step.options);
    let home = Home::find(step, name, &loaded.objects).await?;
    let view = home.view(step.view);
    let mut named = engine::resolve_for_delete(view, loaded.objects, step.namespace).await?;
    let objects = named.handles();
    let Some(set) = home.set(step, name, &objects) else {
        engine::check_not_others(view, &named, step.installation).await?;
        return Ok(Manifests {
            operation: Operation::Delete(named, options),
            objects,
            set_id: None,
        });
    };
    set.check_deletion(view, &mut named).await?;
    let (set_id, selector) = (
        Some(set.id().to_owned()),
        settings.manifests.selector.as_deref(),
    );
    let operation = if settings.manifests.is_partial {
        named.set.clone_from(&set_id);
        Operation::Delete(named, options)
    } else {
        Operation::DeleteSet {
            named,
            set,
            selector,
            options,
        }
    };
    Ok(Manifests {
        operation,
        objects,
        set_id,
    })
}

/// Where the step's set is, and the objects that name no namespace.
struct Home {
    /// A set's objects went to the default namespace of the kubeconfig that installed it, which may be another.
    elsewhere: Option<String>,
    /// The objects that name their namespace.
    placed: HashSet<ObjectId>,
}

impl Home {
    async fn find(step: StepContext<'_>, set: Option<&str>, objects: &[Object]) -> Result<Self> {
        let mut elsewhere = None;
        if let (Some(name), None) = (set, step.namespace) {
            elsewhere = engine::find_set(
                step.view,
                name,
                objects,
                step.installation,
                step.action.is_uninstall(),
            )
            .await?;
        }
        let placed = objects
            .iter()
            .filter(|object| !object.namespace().is_empty());
        Ok(Self {
            elsewhere,
            placed: placed.map(|object| object.id()).collect(),
        })
    }

    fn view<'a>(&'a self, view: ClusterView<'a>) -> ClusterView<'a> {
        ClusterView {
            default_namespace: self.elsewhere.as_deref().or(view.default_namespace),
            ..view
        }
    }

    fn namespace<'a>(&'a self, step: StepContext<'a>) -> Option<&'a str> {
        step.namespace.or(self.view(step.view).default_namespace)
    }

    /// A set's identity includes its namespace, which `render` knows only from the step.
    fn set(
        &self,
        step: StepContext<'_>,
        name: Option<&str>,
        objects: &[ObjectRef],
    ) -> Option<ApplySet> {
        let took_default =
            |object: &ObjectRef| object.resource.namespaced && !self.placed.contains(&object.id);
        let is_anchored = step.namespace.is_some() || objects.iter().any(took_default);
        Some(ApplySet::new(
            name?,
            self.namespace(step)?,
            step.installation.clone(),
            is_anchored,
        ))
    }
}

/// What `selector` leaves out is still the step's, so its values are masked in the other objects' diffs.
async fn learn_live_secrets(view: ClusterView<'_>, unselected: &[Object], default: Option<&str>) {
    let Some((client, default)) = view.client.zip(default) else {
        return;
    };
    let read = async |secret: &Object| {
        let namespace = if secret.namespace().is_empty() {
            default
        } else {
            secret.namespace()
        };
        if let Ok(Some(live)) = client
            .get(&ApiResource::secrets(), namespace, secret.name())
            .await
        {
            mask::learn(&live);
        }
    };
    join_all(
        unselected
            .iter()
            .filter(|object| object.is_secret())
            .map(read),
    )
    .await;
}

/// A file that was emptied, or moved into a subfolder, looks just like one that was removed.
fn doubt(unread: &Unread) -> Option<Problem> {
    if let Some(file) = unread.blank_files.first() {
        let hint = "restore the file; if its objects are to go, delete it or put a comment in it";
        return Some(Problem::new(format!("`{file}` is empty")).hint(hint));
    }
    let first = unread.subfolders.first()?;
    let all = unread.subfolders.join("`, `");
    Some(Problem::new(format!("the manifests in `{all}` are not read")).hint(format!(
        "list `{first}` too, or set `recursive: true` to read the subfolders of a folder or of `**`; \
         `recursive: false` leaves them out"
    )))
}

async fn check_nothing_is_dropped(
    view: ClusterView<'_>,
    batch: &Batch,
    pruning: &Pruning,
    doubt: Problem,
) -> Result<()> {
    let (search, unselected) = match pruning {
        Pruning::None => return Ok(()),
        Pruning::BySelector(search, unselected) => (search, unselected),
        Pruning::BySet(set, unselected) => (&set.search(view).await?, unselected),
    };
    let dropped = search.prune_candidates(view, &batch.handles()).await?;
    if let Some((_, live)) = dropped.iter().find(|(_, live)| !unselected.holds(live)) {
        let (object, cause) = (live.id().qualified(), doubt.message);
        bail!(Problem {
            message: format!("{object} would be pruned, while {cause}; nothing was changed"),
            ..doubt
        });
    }
    Ok(())
}
