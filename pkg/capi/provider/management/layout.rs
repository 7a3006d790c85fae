//! Which instance has which object, where a provider has several instances or a namespace several providers.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Allow, Label, PROVIDER_LABEL};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, FieldsMut, Object};

/// On the cluster roles and bindings of a further instance, with its namespace as the value.
const INSTANCE_LABEL: &str = "kubernetes.porter.sh/provider-namespace";
const RBAC: &str = "rbac.authorization.k8s.io";

/// The instances that a cluster has, or is to have.
pub struct Layout(pub Vec<Installed>);

impl Layout {
    /// Refuses what `allow` does not permit for the newcomers among `named`, and warns of the rest. A layout that
    /// exists already needs no permission to be upgraded.
    pub fn check(&self, named: &[&Installed], before: &[Installed], allow: &[Allow]) -> Result<()> {
        let mut warnings = BTreeSet::new();
        for (position, one) in named.iter().enumerate() {
            let Installed {
                label, namespace, ..
            } = one;
            ensure!(
                !named[..position]
                    .iter()
                    .any(|other| other.is_same_instance(one)),
                Problem::new(format!(
                    "`{label}` is named twice for the namespace `{namespace}`, where its objects \
                     would overwrite each other"
                ))
                .hint("remove one of the entries")
            );
            let is_new = !before.iter().any(|other| other.is_same_instance(one));
            for other in self.0.iter().filter(|other| !other.is_same_instance(one)) {
                if other.label == *label {
                    ensure!(
                        !is_new || allow.contains(&Allow::MultipleInstances),
                        Problem::new(format!(
                            "`{label}` cannot go into `{namespace}` as well as `{}`: the \
                             instances would share CRDs and webhooks, and compete for the same \
                             objects",
                            other.namespace
                        ))
                        .hint(
                            "keep to one `namespace`, or set `allow: [multiple-instances]` and \
                             give each a `watchNamespace`"
                        )
                    );
                    warnings.insert(self.describe_instances(label));
                } else if other.namespace == *namespace {
                    ensure!(
                        !is_new || allow.contains(&Allow::SharedNamespace),
                        Problem::new(format!(
                            "`{label}` cannot share the namespace `{namespace}` with `{}`: each \
                             could read the other's credentials, and objects of one name would \
                             collide",
                            other.label
                        ))
                        .hint("give it its own `namespace`, or set `allow: [shared-namespace]`")
                    );
                    warnings.insert(format!(
                        "several providers share the namespace `{namespace}`, and can read each \
                         other's credentials"
                    ));
                }
            }
        }
        warnings.into_iter().for_each(event::warn);
        Ok(())
    }

    fn describe_instances(&self, label: &Label) -> String {
        let watched: Vec<_> = self
            .instances_of(label)
            .map(|one| &one.watch_namespace)
            .collect();
        let overlap =
            watched.contains(&&None) || BTreeSet::from_iter(&watched).len() < watched.len();
        format!(
            "{label} has {} instances, which clusterctl does not support; the one in `{}` \
             supplies the CRDs and webhooks{}",
            watched.len(),
            self.supplier(label)
                .map_or("", |supplier| &supplier.namespace),
            if overlap {
                ", and they compete for objects until each has its own `watchNamespace`"
            } else {
                ""
            }
        )
    }

    pub fn instances_of<'a>(&'a self, label: &Label) -> impl Iterator<Item = &'a Installed> {
        self.0.iter().filter(move |one| one.label == *label)
    }

    /// The instance whose CRDs and webhooks serve all: the newest, and among equals the first.
    pub fn supplier(&self, label: &Label) -> Option<&Installed> {
        self.instances_of(label).min_by_key(|one| {
            (
                Reverse(&one.version),
                one.has_prefixed_roles,
                &one.namespace,
            )
        })
    }

    fn is_supplier(&self, instance: &Installed) -> bool {
        self.supplier(&instance.label)
            .is_some_and(|supplier| supplier.is_same_instance(instance))
    }

    /// The other providers in the namespace of `instance`.
    pub fn neighbours<'a>(
        &'a self,
        instance: &'a Installed,
    ) -> impl Iterator<Item = &'a Installed> {
        self.0
            .iter()
            .filter(|other| other.namespace == instance.namespace && other.label != instance.label)
    }

    /// Leaves of a release's objects those that are this instance's to apply.
    pub fn apportion(&self, instance: &Installed, objects: &mut Vec<Object>) {
        let has_namespace = self
            .neighbours(instance)
            .all(|other| instance.label < other.label);
        let is_supplier = self.is_supplier(instance);
        objects.retain(|object| match object.is("", "Namespace") {
            true => has_namespace,
            false => is_supplier || !is_shared(object),
        });
        if instance.has_prefixed_roles {
            prefix_roles(objects, &instance.namespace);
        }
    }

    /// Whether an object in the cluster is this instance's. A Namespace is nobody's.
    pub fn belongs_to(&self, instance: &Installed, live: &Value) -> bool {
        if live.label(PROVIDER_LABEL) != Some(&instance.label.to_string()) {
            false
        } else if is_shared(live) {
            self.is_supplier(instance)
        } else if is_cluster_role_or_binding(live) {
            live.label(INSTANCE_LABEL)
                .map_or(!instance.has_prefixed_roles, |owner| {
                    owner == instance.namespace
                })
        } else {
            live.namespace() == instance.namespace
        }
    }
}

pub fn is_cluster_role_or_binding(object: &Value) -> bool {
    object.is(RBAC, "ClusterRole") || object.is(RBAC, "ClusterRoleBinding")
}

/// Whether one such object serves all instances of a provider.
pub fn is_shared(object: &Value) -> bool {
    object.namespace().is_empty()
        && !object.is("", "Namespace")
        && !is_cluster_role_or_binding(object)
}

/// The namespace of the further instance that a cluster role or binding was made for.
pub fn role_owner(object: &Value) -> Option<&str> {
    object.label(INSTANCE_LABEL)
}

fn prefix_roles(objects: &mut [Object], namespace: &str) {
    let roles = objects
        .iter()
        .filter(|object| object.is(RBAC, "ClusterRole"));
    let roles: BTreeSet<String> = roles.map(|role| role.name().into()).collect();
    for Object { value, .. } in objects {
        let role = value.text("/roleRef/name");
        if value.group() == RBAC
            && value.text("/roleRef/kind") == "ClusterRole"
            && roles.contains(role)
        {
            let renamed = format!("{namespace}-{role}");
            value
                .map_at(&["roleRef"])
                .insert("name".into(), renamed.into());
        }
        if is_cluster_role_or_binding(value) {
            let renamed = format!("{namespace}-{}", value.name());
            value.set_metadata("name", renamed);
            value.set_label(INSTANCE_LABEL, namespace);
        }
    }
}
