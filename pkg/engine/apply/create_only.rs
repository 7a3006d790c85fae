//! `update: create-only`: an object that exists is left as it is.

use serde_json::{Map, Value, json};

use super::{attempt, generate};
use crate::client::{ApiError, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::membership::keeping_annotation;
use crate::object::annotations::says;

const MANAGER: &str = "porter-kubernetes-keep";

/// Gives the object as written; `None` when it needed no write.
pub async fn write(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
) -> Result<Option<Value>, ApiError> {
    let written = match live {
        _ if generate::is_needed(item) => generate::write(run, item, live, None).await?,
        None => Some(attempt::create(run, item, Map::new()).await?),
        Some(_) => None,
    };
    // A prune has only the live object to tell it that the manifest came to say `keep`.
    match live.zip(keeping_annotation(&item.object)) {
        Some((live, (key, value))) if !says(live, key, value.trim()) => {
            let patch = json!({"metadata": {"annotations": {key: value}}});
            let request = Write::merge_patch(item.handle.path(), patch).manager(MANAGER);
            run.send_once(&request).await.map(Some)
        }
        _ => Ok(written),
    }
}
