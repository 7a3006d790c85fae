//! Where an object keeps the spec of its pods. It goes by shape, so that a custom workload has one too.

use serde_json::Value;

use super::Fields;

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

#[derive(Clone, Copy)]
pub struct PodSpec<'a> {
    /// The keys that lead from the object to `spec`.
    pub path: &'static [&'static str],
    /// What holds `spec` and the pods' metadata. A Pod is its own.
    pub template: &'a Value,
    pub spec: &'a Value,
}

impl<'a> PodSpec<'a> {
    pub fn of(object: &'a Value) -> Option<Self> {
        let path: &[&str] = match object.kind() {
            "Pod" => &["spec"],
            "PodTemplate" => &["template", "spec"],
            "CronJob" => &["spec", "jobTemplate", "spec", "template", "spec"],
            _ => &["spec", "template", "spec"],
        };
        let (last, parents) = path.split_last()?;
        let template = parents
            .iter()
            .try_fold(object, |value, key| value.get(key))?;
        let spec = template.get(last).filter(|spec| spec.is_object())?;
        Some(Self {
            path,
            template,
            spec,
        })
    }

    /// As [`Self::of`], but a PodTemplate runs nothing.
    pub fn run_by(object: &'a Value) -> Option<Self> {
        if object.kind() == "PodTemplate" {
            return None;
        }
        Self::of(object)
    }

    pub fn template_path(self) -> &'static [&'static str] {
        &self.path[..self.path.len() - 1]
    }

    /// Of all three lists.
    pub fn containers(self) -> impl Iterator<Item = &'a Value> {
        CONTAINER_LISTS
            .into_iter()
            .flat_map(|list| self.spec[list].items(""))
    }

    /// The spec, to be changed.
    pub fn of_mut(object: &mut Value) -> Option<&mut Value> {
        let path = PodSpec::of(object)?.path;
        path.iter()
            .try_fold(object, |value, key| value.get_mut(key))
    }

    /// The containers of all three lists, to be changed.
    pub fn containers_mut(object: &mut Value) -> impl Iterator<Item = &mut Value> {
        let spec = PodSpec::of_mut(object).and_then(Value::as_object_mut);
        let lists = spec
            .into_iter()
            .flatten()
            .filter(|(key, _)| CONTAINER_LISTS.contains(&key.as_str()));
        lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_container_is_read_and_written_wherever_the_kind_keeps_it() {
        let template = json!({"spec": {"initContainers": [1], "containers": [2], "ephemeralContainers": [3], "volumes": [4]}});
        for mut object in [
            json!({"kind": "Pod", "spec": template["spec"]}),
            json!({"kind": "PodTemplate", "template": template}),
            json!({"kind": "Rollout", "spec": {"template": template}}),
            json!({"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": template}}}}),
        ] {
            for container in PodSpec::containers_mut(&mut object) {
                *container = json!(container.as_i64().unwrap() * 10);
            }
            let pod = PodSpec::of(&object).unwrap();
            assert_eq!(Vec::from_iter(pod.containers()), [10, 20, 30], "{object}");
            assert_eq!(pod.spec["volumes"], json!([4]));
        }
        assert!(PodSpec::of(&json!({"kind": "Service", "spec": {"template": 1}})).is_none());
    }
}
