//! Reading many objects at once.

use std::collections::{BTreeMap, HashMap};

use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::object_ref::ObjectRef;
use super::resource::ApiResource;
use crate::object::ObjectId;

/// Objects as they were read; `None` is absent. One that could not be read is left out.
pub type States = HashMap<ObjectId, Option<Value>>;

pub async fn read_states<'a>(
    client: &Client,
    handles: impl Iterator<Item = &'a ObjectRef>,
) -> States {
    let mut groups: BTreeMap<(&ApiResource, &str), Vec<&ObjectRef>> = BTreeMap::new();
    for handle in handles {
        let key = (&handle.resource, handle.id.namespace.as_str());
        groups.entry(key).or_default().push(handle);
    }
    let read = async |((resource, namespace), handles): ((&ApiResource, &str), Vec<&ObjectRef>)| {
        let names: Vec<&str> = handles
            .iter()
            .map(|handle| handle.id.name.as_str())
            .collect();
        let mut found = client.get_many(resource, namespace, &names).await;
        handles
            .iter()
            .filter_map(|handle| Some((handle.id.clone(), found.remove(&handle.id.name)?)))
            .collect::<Vec<_>>()
    };
    join_all(groups.into_iter().map(read))
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// The objects in order. Fails on one that cannot be read.
pub async fn read_all(
    client: &Client,
    handles: &[ObjectRef],
) -> Result<Vec<Option<Value>>, ApiError> {
    let mut states = read_states(client, handles.iter()).await;
    let known: Vec<_> = handles
        .iter()
        .map(|handle| states.remove(&handle.id))
        .collect();
    let read = async |(handle, known): (&ObjectRef, Option<Option<Value>>)| match known {
        Some(live) => Ok(live),
        None => handle.read(client).await,
    };
    try_join_all(handles.iter().zip(known).map(read)).await
}
