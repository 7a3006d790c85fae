//! A provider's components file to the objects that install it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::settings::ALL_NAMESPACES;
use super::{CLUSTERCTL_LABEL, Document, Images, PROVIDER_LABEL, Provider, retarget};
use crate::capi::variables::{Rendered, Text, Values, Variables};
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, Object, Origin, PodSpec};

const WATCH_FLAG: &str = "--namespace";

pub struct Components {
    pub(super) provider: Provider,
    pub text: Text,
    pub(super) gates: Vec<Gate>,
    /// With its variables still open.
    pub(super) published: String,
}

/// A feature gate that a variable switches.
pub(super) struct Gate {
    pub name: String,
    pub variable: String,
    pub is_on_by_default: bool,
}

pub struct RenderedComponents {
    /// Where the provider goes.
    pub namespace: String,
    /// The Namespace, then cert-manager's kinds, then the rest in the file's order.
    pub objects: Vec<Object>,
    /// The values that went into them, to store for the next run.
    pub used: Values,
}

impl Components {
    pub(super) fn parse(provider: Provider, document: &Document) -> Result<Self> {
        let text = document.text()?;
        Ok(Self {
            provider,
            text: Text::parse(&document.source, &text)?,
            gates: gates_in(&text),
            published: text,
        })
    }

    /// The namespace that it would go to, which is needed to find the variables that an earlier run stored.
    pub fn namespace(&self, variables: &Variables) -> Option<String> {
        self.provider.namespace.clone().or_else(|| {
            let objects = self
                .text
                .sketch(&variables.overridden_by(&self.provider.variables));
            objects
                .iter()
                .find(|object| object.is("", "Namespace"))
                .map(|object| object.name().into())
        })
    }

    /// The entry's own `variables` win over those given here.
    pub fn render(&self, variables: &Variables, images: &Images) -> Result<RenderedComponents> {
        let rendered = self
            .text
            .render(&variables.overridden_by(&self.provider.variables));
        rendered
            .and_then(|rendered| self.finish(rendered, images))
            .with_context(|| self.provider.label.to_string())
    }

    fn finish(
        &self,
        Rendered { mut objects, used }: Rendered,
        images: &Images,
    ) -> Result<RenderedComponents> {
        ensure!(
            !objects.is_empty(),
            "the components file `{}` holds no objects",
            self.text.source()
        );
        let namespace = self.settle_namespace(&mut objects)?;
        retarget(&mut objects, &namespace)?;
        if let Some(watched) = self
            .provider
            .watch_namespace
            .as_ref()
            .filter(|watched| *watched != ALL_NAMESPACES)
        {
            watch_only(&mut objects, watched)?;
        }
        let label = self.provider.label.to_string();
        images.check_for(&label)?;
        for object in &mut objects {
            images.apply(&label, &mut object.value);
            object.value.set_label(CLUSTERCTL_LABEL, "");
            object.value.set_label(PROVIDER_LABEL, &label);
        }
        objects.sort_by_key(|object| {
            (
                !object.is("", "Namespace"),
                object.group() != "cert-manager.io",
            )
        });
        Ok(RenderedComponents {
            namespace,
            objects,
            used,
        })
    }

    /// Leaves exactly one Namespace among `objects`, and gives the name that it is to have.
    fn settle_namespace(&self, objects: &mut Vec<Object>) -> Result<String> {
        let source = self.text.source();
        let found: Vec<_> = objects
            .iter()
            .filter(|object| object.is("", "Namespace"))
            .collect();
        match (&found[..], &self.provider.namespace) {
            ([_, second, ..], _) => bail!(
                Problem::new(format!(
                    "{}: a components file may hold only one Namespace, and `{}` is a second",
                    second.origin,
                    second.name()
                ))
                .hint("apply the other Namespace and its objects under `manifests`")
            ),
            ([_], Some(chosen)) => Ok(chosen.clone()),
            ([own], None) if !own.name().is_empty() => Ok(own.name().into()),
            (_, None) => bail!(
                Problem::new(format!(
                    "a components file must hold one Namespace, and `{source}` has none"
                ))
                .hint("give the provider a `namespace`")
            ),
            ([], Some(chosen)) => {
                objects.push(Object::new(
                    json!({"apiVersion": "v1", "kind": "Namespace"}),
                    Origin::generated(source),
                ));
                Ok(chosen.clone())
            }
        }
    }
}

/// Reads `--feature-gates=NAME=${VARIABLE:=false},…`.
fn gates_in(text: &str) -> Vec<Gate> {
    let gate = |setting: &str| {
        let (name, reference) = setting.split_once("=${")?;
        let (variable, default) = reference.split_once('}')?.0.split_once([':', '='])?;
        let is_on_by_default = default.trim_start_matches(['=', '-']).parse().ok()?;
        Some(Gate {
            name: name.into(),
            variable: variable.into(),
            is_on_by_default,
        })
    };
    let lists = text
        .split("--feature-gates=")
        .skip(1)
        .filter_map(|rest| rest.lines().next());
    lists
        .flat_map(|list| list.split(','))
        .filter_map(gate)
        .collect()
}

/// By the provider contract, the controller is the container `manager` and takes `--namespace`.
fn watch_only(objects: &mut [Object], namespace: &str) -> Result<()> {
    let deployments = objects
        .iter_mut()
        .filter(|object| object.is("apps", "Deployment"));
    let managers: Vec<&mut Value> = deployments
        .flat_map(|object| PodSpec::containers_mut(&mut object.value))
        .filter(|container| container["name"] == "manager")
        .collect();
    ensure!(
        !managers.is_empty(),
        Problem::new("`watchNamespace` needs a Deployment with a container named `manager`, and there is none")
            .hint("leave it out")
    );
    for manager in managers {
        let mut arguments = Vec::new();
        let mut given = manager.items("/args").iter();
        while let Some(argument) = given.next() {
            match argument
                .as_str()
                .and_then(|text| text.strip_prefix(WATCH_FLAG))
            {
                Some("") => drop(given.next()),
                Some(rest) if rest.starts_with('=') => {}
                _ => arguments.push(argument.clone()),
            }
        }
        arguments.push(format!("{WATCH_FLAG}={namespace}").into());
        manager.map_at(&[]).insert("args".into(), arguments.into());
    }
    Ok(())
}

#[cfg(test)]
mod tests;
