//! A class's patches. They work on templates, and the results are then copied to the desired objects.

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use serde_json::{Value, json};

use super::blueprint::{Blueprint, Group, GroupRole, Slot, Slots};
use super::fields::*;
use super::labels::{CLONED_FROM_KIND, CLONED_FROM_NAME, DEPLOYMENT_NAME, OWNED, POOL_NAME};
use super::runtime::{Extensions, Hook};
use super::variables::{Definitions, INLINE, TopologyVariables, VariableValues};
use super::{builtin, inline, versions};
use crate::capi::api::CLUSTER_NAME_LABEL;
use crate::object::{Fields, FieldsMut};

/// One use of a template.
struct TemplateUse<'a> {
    /// The group's position in the blueprint.
    index: usize,
    group: &'a Group,
    slot: Slot,
    holder: Value,
    template: Value,
    builtin: Value,
    overrides: &'a VariableValues,
}

pub struct Patcher<'a> {
    plan: &'a Blueprint,
    definitions: &'a Definitions,
    variables: &'a VariableValues,
    builtin: Value,
    items: Vec<TemplateUse<'a>>,
}

impl<'a> Patcher<'a> {
    pub fn new(
        plan: &'a Blueprint,
        definitions: &'a Definitions,
        variables: &'a TopologyVariables,
        desired: &[Slots],
    ) -> Self {
        let mut items = Vec::new();
        for (index, ((group, objects), overrides)) in plan
            .groups
            .iter()
            .zip(desired)
            .zip(&variables.overrides)
            .enumerate()
        {
            for (&slot, original) in &group.templates {
                let (Some(object), Some(main)) = (objects.get(&slot), objects.get(&Slot::Main))
                else {
                    continue;
                };
                let (api_version, holder) = match slot {
                    Slot::Main => (plan.core.api_version(), &plan.cluster),
                    _ => (main.api_version().to_owned(), main),
                };
                let holder = json!({
                    "apiVersion": api_version, "kind": holder.kind(), "namespace": holder.namespace(),
                    "name": holder.name(), "fieldPath": group.reference_path(slot),
                });
                // Patches see the labels and annotations that the object is going to have.
                let mut template = original.clone();
                template.take_at("metadata.managedFields");
                template.take_at("status");
                template.take_at("metadata.annotations");
                template.put(
                    "metadata.annotations",
                    merged_metadata([&original["metadata"]]).take_at("annotations"),
                );
                for section in ["labels", "annotations"] {
                    let path = format!("{}metadata.{section}", root(group, slot));
                    template.put(&path, object["metadata"][section].clone());
                }
                let builtin = builtin::of_group(group, objects);
                items.push(TemplateUse {
                    index,
                    group,
                    slot,
                    holder,
                    template,
                    builtin,
                    overrides,
                });
            }
        }
        Self {
            plan,
            definitions,
            variables: &variables.cluster,
            builtin: builtin::of_cluster(plan),
            items,
        }
    }

    /// Applies the patches in their order, lets every validator see the result, and updates `desired`.
    pub async fn run(mut self, extensions: &Extensions<'_>, desired: &mut [Slots]) -> Result<()> {
        let patches = self.plan.class.list_at("spec.patches");
        let name = |patch: &Value| format!("patch `{}`", patch.text_at("name"));
        for patch in patches {
            match patch.get("external") {
                Some(_) => self.apply_external(patch, extensions).await,
                None => self.apply_inline(patch),
            }
            .with_context(|| name(patch))?;
        }
        for patch in patches {
            self.call(Hook::ValidateTopology, patch, extensions)
                .await
                .with_context(|| name(patch))?;
        }
        for item in &self.items {
            if let Some(object) = desired
                .get_mut(item.index)
                .and_then(|objects| objects.get_mut(&item.slot))
            {
                copy_back(item, object);
            }
        }
        Ok(())
    }

    fn apply_inline(&mut self, patch: &Value) -> Result<()> {
        for item in &mut self.items {
            let definitions = patch.list_at("definitions").iter();
            let selected: Vec<_> = definitions
                .filter(|one| inline::selects(&one["selector"], item.group, &item.template))
                .collect();
            if selected.is_empty() {
                continue;
            }
            let mut data = self.definitions.visible_to(INLINE, self.variables);
            data.extend(self.definitions.visible_to(INLINE, item.overrides));
            let builtins = [&self.builtin, &item.builtin]
                .into_iter()
                .filter_map(Value::as_object)
                .flatten();
            data.insert(
                "builtin".into(),
                builtins
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect(),
            );
            let failed = format!("on {} for the {}", item.template.id(), item.group);
            let operations =
                inline::operations(patch, &selected, &data.into()).context(failed.clone())?;
            apply_json_patch(&mut item.template, operations.into()).context(failed)?;
        }
        Ok(())
    }

    /// The controller reads `enabledIf` for inline patches only.
    async fn apply_external(&mut self, patch: &Value, extensions: &Extensions<'_>) -> Result<()> {
        for answer in self
            .call(Hook::GeneratePatches, patch, extensions)
            .await?
            .list_at("items")
        {
            let uid = answer.text_at("uid");
            let item = self.items.iter_mut().find(|item| item.uid() == uid);
            let item = item
                .with_context(|| format!("the extension answered for an unknown item `{uid}`"))?;
            let failed = format!("on {} for the {}", item.template.id(), item.group);
            apply_answer(&mut item.template, answer).context(failed)?;
        }
        Ok(())
    }

    /// Null when the patch names no handler for `hook`, or its failure is to be ignored.
    async fn call(&self, hook: Hook, patch: &Value, extensions: &Extensions<'_>) -> Result<Value> {
        let listed = |values: &VariableValues, builtin: &Value| -> Vec<Value> {
            let mut values = self.definitions.visible_to(patch.text_at("name"), values);
            if builtin.is_object() {
                values.insert("builtin".into(), builtin.clone());
            }
            values
                .into_iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect()
        };
        let request = || {
            let items = self.items.iter().map(|item| {
                let variables = listed(item.overrides, &item.builtin);
                let mut entry =
                    json!({"holderReference": item.holder, "object": item.template, "variables": variables});
                entry.put("uid", (hook == Hook::GeneratePatches).then(|| item.uid()));
                entry
            });
            json!({"variables": listed(self.variables, &self.builtin), "items": items.collect::<Vec<_>>()})
        };
        extensions
            .call(
                hook,
                &patch["external"],
                self.plan.cluster.namespace(),
                request,
            )
            .await
    }
}

impl TemplateUse<'_> {
    fn uid(&self) -> String {
        format!(
            "00000000-0000-4000-8000-{:08x}{:04x}",
            self.index, self.slot as u8
        )
    }
}

/// The part of a template that becomes the object.
fn root(group: &Group, slot: Slot) -> &'static str {
    if group.is_copied(slot) {
        ""
    } else {
        "spec.template."
    }
}

fn apply_answer(template: &mut Value, answer: &Value) -> Result<()> {
    if answer["patchType"] == "JSONMergePatch" && answer.text_at("patch").is_empty() {
        return Ok(());
    }
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(answer.text_at("patch"))
        .ok();
    let patch: Value = bytes
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .context("`patch` is not JSON in base64")?;
    let mut patched = template.clone();
    match answer.text_at("patchType") {
        "JSONPatch" if patch.is_null() => {}
        "JSONPatch" => apply_json_patch(&mut patched, patch)?,
        "JSONMergePatch" => json_patch::merge(&mut patched, &patch),
        other => bail!("`{other}` is not a patch type"),
    }
    for path in ["spec", "metadata.labels", "metadata.annotations"] {
        overwrite(template, path, patched.at(path));
    }
    Ok(())
}

fn apply_json_patch(template: &mut Value, operations: Value) -> Result<()> {
    let operations: json_patch::Patch =
        serde_json::from_value(operations).context("not a JSON patch")?;
    json_patch::patch(template, &operations).map_err(|error| {
        anyhow!(
            "cannot apply the operation at `{}`: {}",
            error.path,
            error.kind
        )
    })
}

/// Unlike `put`, writes an empty map too. A field that a patch has removed as a whole stays as it was.
fn overwrite(object: &mut Value, path: &str, value: &Value) {
    let keys: Vec<_> = path.split('.').collect();
    if let Some((last, parents)) = keys.split_last()
        && !value.is_null()
    {
        object.map_at(parents).insert((*last).into(), value.clone());
    }
}

fn copy_back(item: &TemplateUse, object: &mut Value) {
    let unpatched = object.clone();
    let patchable: &[&str] = if item.group.is_copied(item.slot) {
        &[
            "spec.template.spec",
            "spec.template.metadata.labels",
            "spec.template.metadata.annotations",
        ]
    } else {
        &["spec"]
    };
    for path in patchable
        .iter()
        .chain(&["metadata.labels", "metadata.annotations"])
    {
        overwrite(
            object,
            path,
            item.template
                .at(&format!("{}{path}", root(item.group, item.slot))),
        );
    }
    for label in [CLUSTER_NAME_LABEL, OWNED, DEPLOYMENT_NAME, POOL_NAME] {
        unpatched
            .label(label)
            .inspect(|value| object.set_label(label, value));
    }
    for annotation in [CLONED_FROM_NAME, CLONED_FROM_KIND] {
        unpatched
            .annotation(annotation)
            .inspect(|value| object.set_annotation(annotation, value));
    }
    if item.group.role == GroupRole::ControlPlane && item.slot == Slot::Main {
        let timeouts = versions::TIMEOUTS
            .iter()
            .flat_map(|(old, new)| [*old, *new]);
        let machine_settings = ["infrastructureRef", "readinessGates", "taints"]
            .into_iter()
            .chain(timeouts);
        let machine_paths = machine_settings
            .map(|name| format!("{}.{name}", item.group.contract.machine_settings()));
        let own = [
            "version",
            "replicas",
            "rollout.after",
            "machineTemplate.metadata",
        ];
        for path in own
            .map(|name| format!("spec.{name}"))
            .into_iter()
            .chain(machine_paths)
        {
            overwrite(object, &path, unpatched.at(&path));
        }
    }
}
