//! Moves a file's objects, and the references between them, to another namespace.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::object::{Crd, Fields, FieldsMut, Object, builtin};

pub(super) const INJECT_CA: &str = "cert-manager.io/inject-ca-from";

/// A kind's scope comes from the CRDs among `objects`, then from the built-in kinds. Any other is namespaced.
pub fn retarget(objects: &mut [Object], namespace: &str) -> Result<()> {
    let cluster_scoped: HashMap<(String, String), bool> = objects
        .iter()
        .filter_map(|object| Crd::of(object))
        .map(|crd| {
            (
                (crd.group().into(), crd.kind().into()),
                !crd.is_namespaced(),
            )
        })
        .collect();
    for object in objects {
        retarget_references(object, namespace)?;
        let defined = cluster_scoped
            .get(&(object.group().into(), object.kind().into()))
            .copied();
        if defined.unwrap_or_else(|| builtin::is_cluster_scoped(object.group(), object.kind())) {
            object.value.remove_at(&["metadata", "namespace"]);
        } else {
            object.value.set_metadata("namespace", namespace);
        }
    }
    Ok(())
}

fn retarget_references(object: &mut Object, namespace: &str) -> Result<()> {
    let id = object.id();
    let value = &mut object.value;
    match (id.group.as_str(), id.kind.as_str()) {
        ("", "Namespace") => value.set_metadata("name", namespace),
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            for subject in
                entries(value, "/subjects").filter(|subject| !subject.text("/namespace").is_empty())
            {
                set_namespace(subject, "", namespace);
            }
        }
        (
            "admissionregistration.k8s.io",
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration",
        ) => {
            entries(value, "/webhooks")
                .for_each(|webhook| set_namespace(webhook, "/clientConfig/service", namespace));
            retarget_ca(object, namespace)?;
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            set_namespace(
                value,
                "/spec/conversion/webhook/clientConfig/service",
                namespace,
            );
            retarget_ca(object, namespace)?;
        }
        ("cert-manager.io", "Certificate") if !id.namespace.is_empty() => {
            for entry in entries(value, "/spec/dnsNames") {
                if let Value::String(name) = entry {
                    *name =
                        name.replacen(&format!(".{}.", id.namespace), &format!(".{namespace}."), 1);
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn entries<'a>(
    value: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value
        .pointer_mut(pointer)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

fn set_namespace(value: &mut Value, pointer: &str, namespace: &str) {
    if let Some(Value::Object(reference)) = value.pointer_mut(pointer) {
        reference.insert("namespace".into(), namespace.into());
    }
}

fn retarget_ca(object: &mut Object, namespace: &str) -> Result<()> {
    let Some(certificate) = object.annotation(INJECT_CA) else {
        return Ok(());
    };
    let [_, name] = certificate.split('/').collect::<Vec<_>>()[..] else {
        bail!(
            "{}: the annotation `{INJECT_CA}` of {} must be NAMESPACE/NAME",
            object.origin,
            object.id()
        );
    };
    let certificate = format!("{namespace}/{name}");
    object.value.set_annotation(INJECT_CA, &certificate);
    Ok(())
}
