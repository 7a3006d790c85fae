//! Applying and deleting as dry runs.

use anyhow::Result;
use serde_json::{Value, json};

use super::estimate::Estimator;
use crate::client::{ApiError, ApiResource, Client, Write};
use crate::engine::apply::attempt;
use crate::engine::interpreter::Interpreter;
use crate::engine::item::{Item, Known};
use crate::engine::options::Options;
use crate::engine::order::Rank;
use crate::engine::view::ClusterView;
use crate::event;
use crate::object::annotations::UpdatePolicy;
use crate::object::{Action, Change, Fields, FieldsMut, ObjectId, mask};

pub struct Previewer<'a> {
    pub view: ClusterView<'a>,
    pub client: &'a Client,
    pub options: Options,
}

impl Interpreter for Previewer<'_> {
    const APPLYING: &'static str = "planning";
    const NOT_APPLIED: &'static str = "would be rejected";

    fn view(&self) -> ClusterView<'_> {
        self.view
    }

    fn client(&self) -> &Client {
        self.client
    }

    fn options(&self) -> Options {
        self.options
    }

    /// All but what would have no kind or no namespace.
    fn can_try_without(&self, need: &Item) -> bool {
        Rank::of(&need.object) != Rank::Foundation
    }

    /// For an object whose kind, namespace or judge is only planned.
    async fn foresee(&self, item: &Item, live: Option<&Value>) -> Result<Option<Change>, ApiError> {
        let (planned, object) = (self.view.planned, &item.object);
        if item.known == Known::Guessed {
            return self.estimator().checked(item, None).map(Some);
        }
        let is_new = match live {
            Some(_) => planned.deletes(&item.handle.id),
            None => self.has_only_planned_namespace(item).await,
        };
        if is_new {
            self.check_decoding(item).await?;
            return self.estimator().checked(item, None).map(Some);
        }
        let has_new_judge = item
            .judged_by
            .as_ref()
            .is_some_and(|id| planned.changes(id));
        if planned.crd_for(object).is_none() && !has_new_judge {
            return Ok(None);
        }
        // The planned CRD may add the version, while the object exists in another.
        let mut in_other_version = None;
        if live.is_none()
            && let Some(served) = self
                .client
                .preferred_resource(object.group(), object.kind())
                .await?
        {
            in_other_version = self
                .client
                .get(&served, object.namespace(), object.name())
                .await?;
        }
        self.estimator()
            .checked(item, live.or(in_other_version.as_ref()))
            .map(Some)
    }

    fn excuse(&self, item: &Item, live: Option<&Value>, error: &ApiError) -> Option<Change> {
        if self.lacks_only_what_is_planned(error) || self.is_judged_anew(item, error) {
            return Some(self.estimator().unchecked(item, live));
        }
        None
    }

    /// A judge, which admission keeps while it is in use, is free once the plan has deleted all that it judges.
    async fn excuses_deletion(&self, item: &Item, error: &ApiError) -> bool {
        let (rules, judge) = (self.view.rules, &item.handle.id);
        let (Some(kind), true) = (rules.judged_kind(&item.object), error.is_class_in_use()) else {
            return false;
        };
        let Ok(near) = self.list_near(judge, kind).await else {
            return false;
        };
        let is_user = |object: &&Value| rules.judged_by(object).as_ref() == Some(judge);
        let users: Vec<ObjectId> = near.iter().filter(is_user).map(|it| it.id()).collect();
        !users.is_empty() && users.iter().all(|id| self.view.planned.deletes(id))
    }

    /// A real run sends nothing for this object. Admission is still asked, but its answer cannot fail the plan.
    async fn leave_unchanged(&self, item: &Item, live: Value) -> Change {
        let change = Change::new(Action::Unchanged, live);
        if UpdatePolicy::CreateOnly.is_of(&item.object) {
            return change;
        }
        let Err(error) = self
            .send_once(&Write::merge_patch(item.handle.path(), json!({})))
            .await
        else {
            return change;
        };
        let reason = mask::Redactor::of([&change.object]).redact(&error.message);
        event::warn(format_args!(
            "{} is unchanged, but a write to it would fail: {reason}",
            change.id.qualified()
        ));
        change.unverified()
    }

    /// The name is still taken, so the replacement is tried under another.
    async fn recreate(&self, item: &Item, _: &Value) -> Result<Value, ApiError> {
        let trial_name = format!("trial-{:016x}", fastrand::u64(..));
        let mut stand_in = item.clone();
        stand_in
            .object
            .value
            .set_metadata("name", trial_name.as_str());
        stand_in.handle.id.name.clone_from(&trial_name);
        if let Ok(Some(created)) = attempt::write(self, &stand_in, None).await
            && let Ok(renamed) =
                serde_json::from_str(&created.to_string().replace(&trial_name, item.object.name()))
        {
            return Ok(renamed);
        }
        Ok(self.estimator().unchecked(item, None).object)
    }

    fn note(&self, item: &Item, change: &Change) {
        self.view
            .planned
            .note(&item.object, change, self.view.rules);
    }
}

impl Previewer<'_> {
    fn estimator(&self) -> Estimator<'_> {
        Estimator {
            planned: self.view.planned,
            options: self.options,
        }
    }

    /// The cluster is believed over the plan: another step may have made the Namespace since.
    async fn has_only_planned_namespace(&self, item: &Item) -> bool {
        let name = item.object.namespace();
        let namespace = ObjectId::new("", "Namespace", "", name);
        if !self.view.planned.creates(&namespace) {
            return false;
        }
        let live = self.client.get(&ApiResource::namespaces(), "", name).await;
        !matches!(live, Ok(Some(_)))
    }

    /// The server decodes a new object, and refuses an unknown field or a wrong type, before it looks at its
    /// namespace or its name. What it says after that is about the cluster as it is, not as planned.
    async fn check_decoding(&self, item: &Item) -> Result<(), ApiError> {
        if item.known != Known::Served {
            return Ok(());
        }
        let mut object = item.object.value.clone();
        object.remove_at(&["metadata", "resourceVersion"]);
        let request = Write::create(&item.handle.resource, object);
        match self.send_once(&request.strict(self.options.validate)).await {
            Err(mut error) if error.code == 400 && !error.is_denied_by_webhook_or_policy() => {
                error.message = mask::Redactor::of([&item.object.value]).redact(&error.message);
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Those of all namespaces, or of the judge's own for an account that sees no others.
    async fn list_near(&self, judge: &ObjectId, kind: &str) -> Result<Vec<Value>, ApiError> {
        let Some(resource) = self.client.preferred_resource(&judge.group, kind).await? else {
            return Ok(Vec::new());
        };
        match self.client.list(&resource, "", "").await {
            Err(error) if error.code == 403 => {
                self.client.list(&resource, &judge.namespace, "").await
            }
            all => all,
        }
    }

    /// Whether a dry run failed for want of something that the real run would have created by then, such as
    /// a Pod's account or a binding's role.
    fn lacks_only_what_is_planned(&self, error: &ApiError) -> bool {
        let is_missing = |id: &ObjectId| error.lacks(&id.kind, &id.name);
        self.view.planned.any_created(is_missing)
    }

    /// Whether a dry run was denied by rules that the plan changes, such as its Namespace's labels or a quota.
    fn is_judged_anew(&self, item: &Item, error: &ApiError) -> bool {
        let namespace = &item.handle.id.namespace;
        let is_judge = |id: &ObjectId| match id.kind.as_str() {
            "Namespace" => id.name == *namespace,
            "ResourceQuota" | "LimitRange" => id.namespace == *namespace,
            _ => id.group == "admissionregistration.k8s.io" && error.is_denied_by(&id.name),
        };
        let is_excused = error.is_denial() && self.view.planned.any_updated(is_judge);
        if is_excused {
            event::warn(format_args!(
                "{} is refused under rules that this plan changes: {error}",
                item.handle.id.qualified()
            ));
        }
        is_excused
    }
}
