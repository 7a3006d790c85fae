//! The tutorial's cluster, whose providers come from a folder and whose network plugin is a stand-in.

use super::estate::{Estate, Staff};
use super::*;
use std::path::Path;
use std::time::Duration;

fn tutorial(mixin: &Mixin, repository: &Path) -> Tutorial {
    let (plugin, repository) = (mixin.write("cni.yaml", NETWORK), repository.display());
    Tutorial::read("cluster")
        .replace(r"https://\S+", plugin.to_str().unwrap())
        .replace(
            "    providers:",
            &format!("    repository: {repository}\n$0"),
        )
}

/// Offers the stand-in providers under the names and the version of the real ones.
fn rename_releases(mixin: &Mixin) {
    let stand_in = |label: &str, file: &str| {
        fs::read_to_string(mixin.path(&format!("repository/{label}/v1.0.0/{file}"))).unwrap()
    };
    let write = |label: &str, file: &str, text: String| {
        mixin.write(&format!("renamed/{label}/v1.14.0/{file}"), text);
    };
    let mut metadata = yaml(&stand_in("cluster-api", "metadata.yaml"));
    metadata["releaseSeries"][0]["minor"] = 14.into();
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    for (label, file, components) in [
        (
            "cluster-api",
            "core-components.yaml",
            stand_in("cluster-api", "core-components.yaml"),
        ),
        (
            "infrastructure-docker",
            "infrastructure-components-development.yaml",
            stand_in("infrastructure-stand-in", "infrastructure-components.yaml"),
        ),
        (
            "bootstrap-kubeadm",
            "bootstrap-components.yaml",
            namespace("bootstrap").to_string(),
        ),
        (
            "control-plane-kubeadm",
            "control-plane-components.yaml",
            namespace("control-plane").to_string(),
        ),
    ] {
        write(label, "metadata.yaml", metadata.to_string());
        write(label, file, components);
    }
    write(
        "infrastructure-docker",
        "cluster-template-development.yaml",
        Contract::V1Beta2.template().replace("${REGION}", "north"),
    );
}

#[test]
fn the_cluster_tutorial_goes_from_nothing_to_managing_itself_and_back() {
    let Some(estate) = Estate::start(Staff::StandIns) else {
        return;
    };
    let mixin = &estate.mixin;
    rename_releases(mixin);
    let tutorial = tutorial(mixin, &mixin.path("renamed"));
    let run = tutorial.start(mixin);
    tutorial.check(&run.wait_at_most(Duration::from_secs(900)));

    // One control plane machine, and the two workers of the upgrade.
    assert_eq!(estate.seen.lock().unwrap().machines.len(), 3);
    let host = estate.docker.host();
    assert!(host.node.is_none() && host.lost.is_empty());
    assert!(estate.own.list(CLUSTERS, "").is_empty());
}

#[test]
fn the_cluster_tutorial_can_be_planned_with_the_real_providers() {
    let Some(data) = shared_data() else { return };
    let mixin = Mixin::offline();
    let files = tutorial(&mixin, &data.join("providers")).files_only();
    files.check(&files.start(&mixin).wait());
    mixin
        .run(&["plan", "-f", "prod/porter.yaml"], "")
        .success()
        .prints("create    cluster.cluster.x-k8s.io/prod in clusters")
        .prints("clusterclass.cluster.x-k8s.io/quick-start");
}
