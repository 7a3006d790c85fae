//! From an entry of `waitFor` or `outputs` as typed to the entry as meant.

use anyhow::{Result, bail, ensure};

use super::fields::{OutputFields, WaitFields};
use super::step::{Goal, NamedObject, ObjectField, ObjectWait, OutputSource, StepOutput};
use crate::object::names;
use crate::settings::given;

pub fn wait(fields: &WaitFields) -> Result<ObjectWait> {
    let resource = &fields.resource;
    let (resource_type, name) = resource.split_once('/').unwrap_or_default();
    ensure!(
        !resource_type.is_empty() && !name.is_empty() && !name.contains('/'),
        "`waitFor`: `{resource}` is not `TYPE/NAME`, such as `deployment/web`"
    );
    let goal = match (given(&fields.condition), given(&fields.json_path)) {
        (Some(_), Some(_)) => {
            bail!("`waitFor`: `{resource}` has both `condition` and `jsonPath`; list it twice")
        }
        (None, None) if fields.value.is_some() => {
            bail!(
                "`waitFor`: `{resource}` has a `value`, but no `jsonPath` or `condition` to \
                 compare it with"
            )
        }
        (None, None) => Goal::Ready,
        (Some(condition), None) => {
            let (name, status) = match (condition.split_once('='), given(&fields.value)) {
                (Some(_), Some(_)) => {
                    bail!(
                        "`waitFor`: `{resource}` has a status both after `=` and as `value`; keep \
                         one of them"
                    )
                }
                (Some(both), None) => both,
                (None, value) => (condition, value.unwrap_or("True")),
            };
            Goal::Condition {
                name: name.into(),
                status: status.into(),
            }
        }
        (None, Some(template)) => {
            ensure!(
                template.contains('{'),
                "`waitFor`: the `jsonPath` of `{resource}` needs braces, as in `{{.status.phase}}`"
            );
            Goal::JsonPath {
                template: template.into(),
                value: fields.value.clone(),
            }
        }
    };
    let object = NamedObject {
        resource_type: resource_type.into(),
        name: name.into(),
        namespace: owned(&fields.namespace),
    };
    Ok(ObjectWait { object, goal })
}

pub fn output(fields: &OutputFields) -> Result<StepOutput> {
    ensure!(
        names::is_file_name(&fields.name),
        "`name` must be usable as a file name"
    );
    let parts = [
        &fields.resource_type,
        &fields.resource_name,
        &fields.json_path,
    ]
    .map(owned);
    let namespace = owned(&fields.namespace);
    let source = match (parts, owned(&fields.kube_config_of), fields.report) {
        ([Some(resource_type), Some(name), Some(json_path)], None, None) => {
            OutputSource::Object(ObjectField {
                object: NamedObject {
                    resource_type,
                    name,
                    namespace,
                },
                json_path,
                is_base64: fields.base64_decode == Some(true),
                waits: fields.wait == Some(true),
            })
        }
        ([None, None, None], Some(cluster), None) => {
            OutputSource::KubeConfigOf { cluster, namespace }
        }
        ([None, None, None], None, Some(report)) => OutputSource::Report(report),
        _ => bail!(
            "give either all of `resourceType`, `resourceName` and `jsonPath`, or `kubeConfigOf`, \
             or `report`"
        ),
    };
    Ok(StepOutput {
        name: fields.name.clone(),
        source,
        path: given(&fields.path).map(Into::into),
    })
}

pub fn idle_field(fields: &OutputFields, source: &OutputSource) -> Option<&'static str> {
    match source {
        OutputSource::Object(_) => None,
        OutputSource::Report(_) if given(&fields.namespace).is_some() => Some("namespace"),
        OutputSource::Report(_) if fields.wait == Some(true) => Some("wait"),
        _ if fields.base64_decode == Some(true) => Some("base64Decode"),
        _ => None,
    }
}

pub fn owned(field: &Option<String>) -> Option<String> {
    given(field).map(Into::into)
}
