//! An object's events, as far as they may be read.

use serde_json::Value;

use crate::client::{ApiResource, Client};
use crate::object::Fields;

const MOST_READ: usize = 500;

/// The oldest first. Those of an earlier object of the same name are left out.
pub async fn about(client: &Client, object: &Value) -> Vec<Value> {
    let resource = ApiResource::new("v1", "Event", "events", true);
    let fields = format!(
        "involvedObject.kind={},involvedObject.name={}",
        object.kind(),
        object.name()
    );
    let listed = client
        .first_page(&resource, object.namespace(), &fields, MOST_READ)
        .await;
    let mut events = listed.unwrap_or_default();
    events.retain(|event| ["", object.uid()].contains(&event.text("/involvedObject/uid")));
    events.sort_by(|one, other| last_seen(one).cmp(last_seen(other)));
    events
}

pub async fn warnings(client: &Client, object: &Value) -> Vec<Value> {
    let mut events = about(client, object).await;
    events.retain(is_warning);
    events
}

pub fn is_warning(event: &Value) -> bool {
    event["type"] == "Warning"
}

pub fn describe(event: &Value) -> String {
    let text = format!(
        "event {}: {}",
        event.text("/reason"),
        event.text("/message")
    );
    text.trim_end_matches([':', ' ', '\n']).into()
}

fn last_seen(event: &Value) -> &str {
    let times = [
        "/series/lastObservedTime",
        "/lastTimestamp",
        "/metadata/creationTimestamp",
    ];
    times
        .map(|pointer| event.text(pointer))
        .into_iter()
        .max()
        .unwrap_or_default()
}
