//! The variables that a provider was installed with, kept in a Secret beside it.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::capi::inference::VariableUses;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{CLUSTERCTL_LABEL, Components, Label, PROVIDER_LABEL};
use crate::capi::stored::{RecordSlot, StoredRecord, UnreadableRecord, VersionMark};
use crate::capi::variables::{Values, Variable, Variables, learn_secrets_among};
use crate::client::{ApiResource, Client};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, Object, Origin, PodSpec};

const SECRET_TYPE: &str = "kubernetes.porter.sh/provider-variables";
const STORED: StoredRecord<Values> = StoredRecord::new(
    RecordSlot::SecretKey("variables"),
    VersionMark::Beside(RecordSlot::SecretKey("formatVersion")),
    1,
);

fn secret_name(label: &Label) -> String {
    format!("porter-variables-{label}")
}

pub fn is_store(object: &Value) -> bool {
    object.is("", "Secret") && object["type"] == SECRET_TYPE
}

/// It has the provider's labels, so that clusterctl too removes it with the provider.
pub fn secret(instance: &Installed, values: &Values) -> Result<Object> {
    let mut secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": SECRET_TYPE,
        "metadata": {
            "name": secret_name(&instance.label),
            "namespace": instance.namespace,
            "labels": {CLUSTERCTL_LABEL: "", PROVIDER_LABEL: instance.label.to_string()},
        },
    });
    STORED.write(values, &mut secret)?;
    Ok(Object::new(
        secret,
        Origin::generated("the stored variables"),
    ))
}

/// How much of a provider's live objects counts where nothing is stored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recovery {
    Options,
    /// Also required variables, as when it is handed over.
    Requirements,
    /// Also gates that are off, as when it is handed over in the version that it has.
    Everything,
}

/// What an earlier run stored in `namespace`, or else what the provider's objects show of the variables that it was
/// given, since clusterctl stores none.
pub async fn recall(
    client: &Client,
    namespace: &str,
    components: &Components,
    given: &Variables,
    recovery: Recovery,
) -> Result<Values> {
    let label = &components.provider.label;
    let name = secret_name(label);
    let place = format!("secret/{name} in {namespace}");
    let secret = client.get(&ApiResource::secrets(), namespace, &name).await;
    if let Some(secret) = secret.with_context(|| format!("cannot read {place}"))? {
        let values = decode(&secret, &place)?;
        learn_secrets_among(&values);
        return Ok(values);
    }
    let resource = ApiResource::deployments();
    let deployments = client
        .list(&resource, namespace, &format!("{PROVIDER_LABEL}={label}"))
        .await?;
    if deployments.is_empty() {
        return Ok(Values::new());
    }
    let mut kept = gates_in_force(&deployments, components, given, recovery);
    kept.extend(settings_in_force(client, namespace, components, given, recovery).await?);
    Ok(kept)
}

/// The variables, other than gates, whose live values are not their defaults.
async fn settings_in_force(
    client: &Client,
    namespace: &str,
    components: &Components,
    given: &Variables,
    recovery: Recovery,
) -> Result<Values> {
    let (label, mut defaults) = (&components.provider.label, Values::new());
    for Variable { name, default } in components.text.variables() {
        if given.get(&name).is_none() && components.gates.iter().all(|gate| gate.variable != name) {
            let default = default.or((recovery > Recovery::Options).then(String::new));
            defaults.extend(default.map(|default| (name, default)));
        }
    }
    let names: Vec<String> = defaults.keys().cloned().collect();
    // The release may be another than the installed one, so a text that is not found is taken to be new.
    let mut kept = VariableUses::read(client, &components.text, given, namespace, &names)
        .await?
        .infer(&names, false)
        .values;
    kept.retain(|name, value| {
        !value.is_empty() && value != defaults[name].trim_matches(['"', '\''])
    });
    for name in kept.keys() {
        event::note(format_args!(
            "{label}: keeping the value of `{name}` that it runs with"
        ));
    }
    Ok(kept)
}

fn decode(secret: &Value, place: &str) -> Result<Values, Problem> {
    let way_out = "delete it and give all of the provider's variables again";
    STORED.read(secret).map_err(|reason| match reason {
        UnreadableRecord::NoVersion | UnreadableRecord::OtherVersion(_) => Problem::new(format!(
            "{place} does not have format version {}",
            STORED.version
        ))
        .hint(format!("use the mixin that wrote it, or {way_out}")),
        UnreadableRecord::Damaged => Problem::new(format!("{place} is damaged")).hint(way_out),
    })
}

/// A gate that is on stays on. One that is off follows the new default, since it may only be an old default, and other
/// gates may need it.
fn gates_in_force(
    deployments: &[Value],
    components: &Components,
    given: &Variables,
    recovery: Recovery,
) -> Values {
    let containers = deployments
        .iter()
        .filter_map(PodSpec::of)
        .flat_map(PodSpec::containers);
    let arguments = containers.flat_map(|container| container.items("/args"));
    let lists = arguments.filter_map(|argument| argument.text("").strip_prefix("--feature-gates="));
    let (mut kept, label) = (Values::new(), &components.provider.label);
    for (name, state) in lists
        .flat_map(|list| list.split(','))
        .filter_map(|gate| gate.split_once('='))
    {
        let gate = components
            .gates
            .iter()
            .find(|gate| gate.name == name && given.get(&gate.variable).is_none());
        match (gate, state) {
            (Some(gate), "true") if !gate.is_on_by_default => {
                event::note(format_args!(
                    "{label}: keeping the feature gate {name} on, as `{}=true`",
                    gate.variable
                ));
                kept.insert(gate.variable.clone(), "true".into());
            }
            (Some(gate), "false") if gate.is_on_by_default && recovery == Recovery::Everything => {
                kept.insert(gate.variable.clone(), "false".into());
            }
            (Some(gate), "false") if gate.is_on_by_default => event::warn(format_args!(
                "{label}: the feature gate {name} is off and will be on; set `{}` to `false` to keep it off",
                gate.variable
            )),
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;

    use super::*;

    #[test]
    fn the_variables_of_v1_1_0_are_read_and_written_to_the_byte() {
        let text = r#"{"AWS_REGION":"north","EXP_MACHINE_POOL":"true"}"#;
        let released =
            json!({"data": {"formatVersion": "MQ==", "variables": BASE64_STANDARD.encode(text)}});
        let values = decode(&released, "it").unwrap();
        assert_eq!(values["AWS_REGION"], "north");
        let mut written = json!({});
        STORED.write(&values, &mut written).unwrap();
        assert_eq!(written, released);
    }
}
