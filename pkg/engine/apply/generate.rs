//! Applying a Secret that has generated values. A value goes in with the Secret's creation, or by a write that
//! holds only for the version that lacked it, so of two runs only one makes it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::attempt;
use crate::client::{ApiError, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::object::annotations::UpdatePolicy;
use crate::object::generated::{self, GENERATOR};
use crate::object::{Fields, FieldsMut, mask};

/// Needs no escaping in a URL, a shell or SQL.
const ALPHABET: &[u8; 62] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const LENGTH: usize = 32;

pub fn is_needed(item: &Item) -> bool {
    !generated::keys(&item.object).is_empty()
}

/// Gives the Secret as written; `None` when it needed no write. One that takes the place of `former` gets its values.
pub async fn write(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
    former: Option<&Value>,
) -> Result<Option<Value>, ApiError> {
    if let Some(live) = live {
        return update(run, item, live).await;
    }
    let values = values(run, item, former)?;
    let created = attempt::create(run, item, values).await?;
    if run.writer().is_none() {
        return Ok(Some(created));
    }
    let updated = update(run, item, &created).await?;
    Ok(updated.or(Some(created)))
}

async fn update(
    run: &impl Interpreter,
    item: &Item,
    live: &Value,
) -> Result<Option<Value>, ApiError> {
    let keys = generated::keys(&item.object);
    let is_create_only = UpdatePolicy::CreateOnly.is_of(&item.object);
    let is_settled = |key: &&str| {
        if is_create_only {
            generated::stored(live, key).is_some()
        } else {
            generated::is_held(live, key)
        }
    };
    let mut written = None;
    if !keys.iter().all(is_settled) {
        written = Some(hold(run, item, live).await?);
    }
    if is_create_only {
        return Ok(written);
    }
    let current = match &written {
        Some(held) if run.writer().is_some() => held,
        _ => live,
    };
    let applied = attempt::write(run, item, Some(&generated::unrecorded(current, &keys))).await?;
    let mut written = applied.or(written);
    if let (Some(after), None) = (&mut written, run.writer()) {
        generated::foresee(&item.object, Some(live), after);
    }
    Ok(written)
}

/// Adds the values that are missing, and has [`GENERATOR`] own all of them.
async fn hold(run: &impl Interpreter, item: &Item, live: &Value) -> Result<Value, ApiError> {
    let mut data = values(run, item, Some(live))?;
    for (key, value) in live["data"].as_object().into_iter().flatten() {
        // What an apply leaves out is removed, as would be a key that `generate` named earlier.
        if generated::is_held(live, key) {
            data.insert(key.clone(), value.clone());
        }
    }
    let metadata = json!({
        "namespace": live.namespace(), "name": live.name(),
        "uid": live.uid(), "resourceVersion": live.resource_version(),
    });
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
    let request = Write::apply(&item.handle.resource, secret, GENERATOR);
    run.send_once(&request.forced(true)).await
}

/// In base64. Only those that `known` lacks are new.
fn values(
    run: &impl Interpreter,
    item: &Item,
    known: Option<&Value>,
) -> Result<Map<String, Value>, ApiError> {
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret"});
    for key in generated::keys(&item.object) {
        let value = match known.and_then(|known| generated::stored(known, key)) {
            Some(stored) => stored.to_owned(),
            None if run.writer().is_none() => generated::planned_value(),
            None => BASE64_STANDARD.encode(random_text()?),
        };
        secret.map_at(&["data"]).insert(key.into(), value.into());
    }
    // Before any server can echo them.
    mask::learn(&secret);
    Ok(std::mem::take(secret.map_at(&["data"])))
}

fn random_text() -> Result<Vec<u8>, ApiError> {
    let letter = |_| Ok(ALPHABET[(getrandom::u64()? % ALPHABET.len() as u64) as usize]);
    let text: Result<Vec<u8>, getrandom::Error> = (0..LENGTH).map(letter).collect();
    text.map_err(|error| ApiError::refusal(format!("the system gave no random numbers: {error}")))
}
