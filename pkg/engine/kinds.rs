//! Which resource serves each object's kind.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;

use super::item::Known;
use super::options::Options;
use super::view::{ClusterView, Mode};
use crate::client::{ApiError, ApiResource, Client, ObjectRef};
use crate::error::Problem;
use crate::object::{Fields, Object, ObjectId, builtin, group_of};
use crate::settings::Timeout;
use crate::{event, retry};

/// Discovery lags a moment behind a CRD that the step before has just created.
const DISCOVERY_LAG: Timeout = Timeout::seconds(2);
const FIRST_PAUSE: Duration = Duration::from_millis(300);

type KindLookup = Result<(ApiResource, Known), Problem>;

/// By API version and kind.
pub type Lookups = HashMap<(String, String), KindLookup>;

pub async fn for_apply(
    view: ClusterView<'_>,
    objects: &[Object],
    options: Options,
) -> Result<Lookups> {
    let finder = KindFinder::new(view, objects);
    for_each_kind(objects, async |api_version, kind| {
        Ok(Some(finder.find(api_version, kind, options).await?))
    })
    .await
}

/// A kind that is left out has nothing to delete.
pub async fn for_delete(view: ClusterView<'_>, objects: &[Object]) -> Result<Lookups> {
    let Some(client) = view.client else {
        return for_apply(view, objects, Options::default()).await;
    };
    let find = async |api_version: &str, kind: &str| {
        let served = served_in_any_version(client, api_version, kind).await?;
        Ok(served.map(|resource| Ok((resource, Known::Served))))
    };
    for_each_kind(objects, find).await
}

/// In the version that the server prefers.
pub async fn locate(client: &Client, id: &ObjectId) -> Result<Option<ObjectRef>> {
    let resource = client.preferred_resource(&id.group, &id.kind).await?;
    Ok(resource.map(|resource| ObjectRef::new(resource, &id.namespace, &id.name)))
}

async fn for_each_kind(
    objects: &[Object],
    find: impl AsyncFn(&str, &str) -> Result<Option<KindLookup>>,
) -> Result<Lookups> {
    let wanted: BTreeSet<(&str, &str)> = objects
        .iter()
        .map(|object| (object.api_version(), object.kind()))
        .collect();
    let found = try_join_all(
        wanted
            .iter()
            .map(|(api_version, kind)| find(api_version, kind)),
    )
    .await?;
    let keys = wanted
        .into_iter()
        .map(|(api_version, kind)| (api_version.into(), kind.into()));
    Ok(keys
        .zip(found)
        .filter_map(|(key, found)| Some((key, found?)))
        .collect())
}

struct KindFinder<'a> {
    view: ClusterView<'a>,
    /// By the objects' own CRDs, and by planned ones.
    defined: Vec<ApiResource>,
    /// The groups that the objects' APIServices are to serve.
    aggregated: BTreeSet<&'a str>,
}

impl<'a> KindFinder<'a> {
    fn new(view: ClusterView<'a>, objects: &'a [Object]) -> Self {
        let (mut defined, mut aggregated) = (Vec::new(), BTreeSet::new());
        for object in objects {
            if object.is_crd() {
                defined.extend(ApiResource::served_by(object));
            } else if object.is("apiregistration.k8s.io", "APIService") {
                aggregated.insert(object.text("/spec/group"));
            }
        }
        defined.extend(view.planned.resources());
        Self {
            view,
            defined,
            aggregated,
        }
    }

    async fn find(&self, api_version: &str, kind: &str, options: Options) -> Result<KindLookup> {
        let is_it =
            |resource: &&ApiResource| resource.api_version == api_version && resource.kind == kind;
        if let Some(resource) = self.defined.iter().find(is_it) {
            return Ok(Ok((resource.clone(), Known::FromCrd)));
        }
        let group = group_of(api_version);
        let is_namespaced = !builtin::is_cluster_scoped(group, kind);
        let guess = (
            ApiResource::guessed(api_version, kind, is_namespaced),
            Known::Guessed,
        );
        let Some(client) = self.view.client else {
            if !builtin::is_kind(group, kind) {
                event::warn(format_args!(
                    "the kind `{kind}` ({api_version}) is not known; taking it to be namespaced"
                ));
            }
            return Ok(Ok(guess));
        };
        if self.aggregated.contains(group) && !builtin::is_group(group) {
            let served = client.resource_if_answering(api_version, kind).await;
            return Ok(Ok(
                served.map_or(guess, |resource| (resource, Known::Served))
            ));
        }
        if self.view.mode == Mode::Inspect {
            let served = client.resource(api_version, kind).await?;
            return Ok(Ok(
                served.map_or(guess, |resource| (resource, Known::Served))
            ));
        }
        if let Some(resource) = served_soon(client, api_version, kind).await? {
            return Ok(Ok((resource, Known::Served)));
        }
        let awaited = self.unserved_awaited(client, group).await?;
        if awaited.contains(&guess.0.plural) {
            return Ok(Ok(guess));
        }
        if let Some(plural) = awaited.first() {
            event::warn(format_args!(
                "taking the kind `{kind}` to be that of the CRD `{plural}.{group}`, which an earlier step waits for"
            ));
            return Ok(Ok(guess));
        }
        let problem = self.explain_unknown(client, api_version, kind).await?;
        if self.view.mode == Mode::Preview && !options.validate {
            event::warn(problem);
            return Ok(Ok(guess));
        }
        Ok(Err(problem))
    }

    /// The plurals of a group that earlier steps of a preview wait for, and that are yet to come.
    async fn unserved_awaited(&self, client: &Client, group: &str) -> Result<Vec<String>> {
        let mut unserved = Vec::new();
        for plural in self.view.planned.awaited_plurals(group) {
            let name = format!("{plural}.{group}");
            let is_defined = self.defined.iter().any(|it| it.qualified_plural() == name);
            if !is_defined && client.resource_named(&name).await?.is_none() {
                unserved.push(plural);
            }
        }
        Ok(unserved)
    }

    async fn explain_unknown(
        &self,
        client: &Client,
        api_version: &str,
        kind: &str,
    ) -> Result<Problem> {
        let group = group_of(api_version);
        let defined = self
            .defined
            .iter()
            .find(|resource| resource.group() == group && resource.kind == kind);
        let hint = match defined
            .cloned()
            .or(client.preferred_resource(group, kind).await?)
        {
            Some(other) => format!("use `apiVersion: {}`", other.api_version),
            None => "check its spelling, or add its CRD to this step or an earlier one".into(),
        };
        let state = match self.view.mode {
            Mode::Execute | Mode::Inspect => "not served by the cluster",
            Mode::Preview | Mode::Render => "neither served by the cluster nor planned",
        };
        Ok(Problem::new(format!(
            "the kind `{kind}` in version `{api_version}` is {state}"
        ))
        .hint(hint))
    }
}

async fn served_soon(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Result<Option<ApiResource>> {
    let served = client.resource(api_version, kind).await?;
    if served.is_some() || builtin::is_group(group_of(api_version)) {
        return Ok(served);
    }
    let look_again = async || {
        client.forget_discovery();
        let served = client.resource(api_version, kind).await?;
        Ok(served.map_or(ControlFlow::Continue(()), ControlFlow::Break))
    };
    let pauses = retry::backoff(FIRST_PAUSE, FIRST_PAUSE * 4);
    Ok(retry::poll_until(DISCOVERY_LAG.start(), pauses, look_again)
        .await?
        .ok())
}

/// An object outlives the version that it was written in.
async fn served_in_any_version(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Result<Option<ApiResource>, ApiError> {
    let mut found = client.resource(api_version, kind).await?;
    let groups = match group_of(api_version) {
        "extensions" => &["extensions", "apps", "networking.k8s.io", "policy"][..],
        group => &[group],
    };
    for group in groups {
        if found.is_none() {
            found = client.preferred_resource(group, kind).await?;
        }
    }
    Ok(found)
}
