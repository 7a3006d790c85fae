//! Changes that no API server can be asked about.

use serde_json::Value;

use crate::client::ApiError;
use crate::engine::item::Item;
use crate::engine::options::{Method, Options};
use crate::engine::planned::Planned;
use crate::object::annotations::UpdatePolicy;
use crate::object::{
    Change, Crd, Fields, FieldsMut, KUBECTL_MANAGER, generated, last_applied, server_side,
    three_way,
};
use crate::openapi;

pub struct Estimator<'a> {
    pub planned: &'a Planned,
    pub options: Options,
}

impl Estimator<'_> {
    /// Defaulted and validated, where the object's CRD is planned.
    pub fn checked(&self, item: &Item, live: Option<&Value>) -> Result<Change, ApiError> {
        let merged = self.merged(item, live);
        let Some(crd) = self.planned.crd_for(&item.object) else {
            return Ok(Change::between(live, merged).unverified());
        };
        let Some(admission) = openapi::admit(Crd::new(&crd), &item.object, live, merged) else {
            return Err(ApiError::refusal(format!(
                "the planned CRD does not serve `{}`",
                item.object.api_version()
            )));
        };
        let mut problems = Vec::new();
        if self.options.validate {
            let unknown = admission.unknown_fields.iter();
            problems.extend(unknown.map(|path| format!("unknown field `{path}`")));
        }
        problems.extend(admission.problems);
        if problems.is_empty() {
            return Ok(Change::between(admission.before.as_ref(), admission.after).unverified());
        }
        Err(ApiError::refusal(format!(
            "invalid under the planned CRD: {}",
            problems.join("; ")
        )))
    }

    /// The change as far as it can be told without the server.
    pub fn unchecked(&self, item: &Item, live: Option<&Value>) -> Change {
        Change::between(live, self.merged(item, live)).unverified()
    }

    /// The object as an apply would leave it.
    pub fn merged(&self, item: &Item, live: Option<&Value>) -> Value {
        let mut merged = match live {
            Some(live) if UpdatePolicy::CreateOnly.is_of(&item.object) => live.clone(),
            _ => self.applied(item, live),
        };
        generated::foresee(&item.object, live, &mut merged);
        merged
    }

    fn applied(&self, item: &Item, live: Option<&Value>) -> Value {
        let annotated = match self.options.method {
            Method::ClientSide => last_applied::annotated(&item.object),
            Method::ServerSide { .. } => None,
        };
        if let Some((desired, live)) = annotated.as_ref().zip(live) {
            return three_way::merge(desired, live, item.handle.resource.has_status, &[]).object;
        }
        let manager = match self.options.method {
            Method::ServerSide { manager, .. } => manager,
            Method::ClientSide => KUBECTL_MANAGER,
        };
        let mut desired =
            server_side::configuration(annotated.as_ref().unwrap_or(&item.object), live, manager);
        desired.remove_at(&["metadata", "creationTimestamp"]);
        if item.handle.resource.has_status {
            desired.remove_at(&["status"]);
        }
        match live {
            Some(live) => server_side::estimate(&desired, live, manager),
            None => desired,
        }
    }
}
