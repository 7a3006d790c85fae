//! Sharing objects out among kubectl processes, and telling their failures apart.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::future::join_all;

use super::input::{MergeInput, MergeOptions};
use super::run::Merger;
use crate::client::{ApiError, ApiResource, Client, Write};
use crate::object::Fields;

/// Starting kubectl costs about as much as merging this many objects.
const BATCH_SIZE: usize = 64;

type MergeResult = Result<Option<Write>, ApiError>;

impl Client {
    /// The request that `kubectl apply` would send for each object, in order, or `None` where it would send none.
    ///
    /// Writes nothing. Retries nothing either: an error is transient if the server failed to give kubectl a schema.
    pub async fn merge(
        &self,
        objects: &[MergeInput<'_>],
        options: MergeOptions,
    ) -> Vec<Result<Option<Write>, ApiError>> {
        let merger = Merger::new(self, options);
        let resources: BTreeSet<&ApiResource> =
            objects.iter().map(|object| object.resource).collect();
        let asking = resources
            .into_iter()
            .map(async |resource| (resource, merger.patches_by_schema(resource).await));
        let by_schema: BTreeMap<&ApiResource, bool> = join_all(asking).await.into_iter().collect();
        let needs_schema = |object: &MergeInput| by_schema.get(object.resource) == Some(&true);

        let batches = batches(objects, needs_schema);
        let merging = batches.iter().map(async |positions| {
            let batch: Vec<MergeInput> = positions.iter().map(|at| objects[*at]).collect();
            let results = merge_batch(&merger, &batch, batch.iter().any(needs_schema)).await;
            positions.iter().zip(results)
        });
        let mut results: Vec<_> = join_all(merging).await.into_iter().flatten().collect();
        results.sort_by_key(|(position, _)| **position);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

async fn merge_batch(
    merger: &Merger<'_>,
    batch: &[MergeInput<'_>],
    by_schema: bool,
) -> Vec<MergeResult> {
    let run = match merger.run(batch, by_schema).await {
        Ok(run) => run,
        Err(error) => return vec![Err(error); batch.len()],
    };
    let results = batch.iter().zip(run.writes).map(async |(object, write)| {
        match (write, &run.failure) {
            (None, Some(failure)) if batch.len() == 1 => Err(failure.clone()),
            // kubectl does not say reliably which object it failed on.
            (None, Some(_)) => merge_alone(merger, *object, by_schema).await,
            (write, _) => Ok(write),
        }
    });
    join_all(results).await
}

async fn merge_alone(merger: &Merger<'_>, object: MergeInput<'_>, by_schema: bool) -> MergeResult {
    let mut run = merger.run(&[object], by_schema).await?;
    match run.failure {
        Some(failure) => Err(failure),
        None => Ok(run.writes.pop().flatten()),
    }
}

/// The positions of the objects that share each kubectl. Those that need a schema do not hold up the others, and
/// no batch has an object twice, since the stand-in knows each by its name.
fn batches(objects: &[MergeInput], needs_schema: impl Fn(&MergeInput) -> bool) -> Vec<Vec<usize>> {
    let (with_schema, without_schema): (Vec<usize>, Vec<usize>) =
        (0..objects.len()).partition(|position| needs_schema(&objects[*position]));
    let mut batches = Vec::new();
    for positions in [without_schema, with_schema] {
        let mut batch = Vec::new();
        let mut ids = HashSet::new();
        for position in positions {
            let id = objects[position].desired.id();
            if batch.len() == BATCH_SIZE || ids.contains(&id) {
                batches.push(std::mem::take(&mut batch));
                ids.clear();
            }
            batch.push(position);
            ids.insert(id);
        }
        if !batch.is_empty() {
            batches.push(batch);
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Names that start with `s` need a schema.
    fn batches_of(names: &[impl AsRef<str>]) -> Vec<Vec<usize>> {
        let resource = ApiResource::config_maps();
        let manifest = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
        let manifests: Vec<Value> = names.iter().map(|name| manifest(name.as_ref())).collect();
        let input = |desired| MergeInput {
            resource: &resource,
            desired,
            live: None,
        };
        let objects: Vec<MergeInput> = manifests.iter().map(input).collect();
        batches(&objects, |object| object.desired.name().starts_with('s'))
    }

    #[test]
    fn objects_that_need_a_schema_and_namesakes_get_another_kubectl() {
        assert_eq!(
            batches_of(&["a", "s1", "b", "a", "s2"]),
            [vec![0, 2], vec![3], vec![1, 4]]
        );
    }

    #[test]
    fn no_batch_is_empty_or_too_large() {
        for (count, sizes) in [(0, vec![]), (BATCH_SIZE + 1, vec![BATCH_SIZE, 1])] {
            let names: Vec<String> = (0..count).map(|number| number.to_string()).collect();
            let found: Vec<usize> = batches_of(&names).iter().map(Vec::len).collect();
            assert_eq!(found, sizes);
        }
    }
}
