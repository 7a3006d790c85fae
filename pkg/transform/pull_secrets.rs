//! `pullSecrets`. Embedded manifests get none: they are another cluster's, or static pods, which may name no Secret.

use serde_json::{Value, json};

use super::stage::{Transform, Transformed};
use crate::object::{Fields, PodSpec};

const FIELD: &str = "imagePullSecrets";

#[derive(Clone, Default)]
pub struct PullSecrets(pub Vec<String>);

impl Transform for PullSecrets {
    fn apply(&self, all: &mut Transformed) {
        for object in &mut all.objects {
            let Some(Value::Object(holder)) = holder(&mut object.value) else {
                continue;
            };
            for name in &self.0 {
                let list = holder.entry(FIELD).or_insert(Value::Null);
                if list.is_null() {
                    *list = json!([]);
                }
                if let Value::Array(secrets) = list
                    && !secrets.iter().any(|secret| secret["name"] == *name)
                {
                    secrets.push(json!({"name": name}));
                }
            }
        }
    }
}

fn holder(object: &mut Value) -> Option<&mut Value> {
    if object.is("", "ServiceAccount") {
        return Some(object);
    }
    // A template of machines has the same shape, but for this.
    PodSpec::of(object)?.containers().next()?;
    PodSpec::of_mut(object)
}
