//! A local cluster under Porter, which starts the mixin anew for each step. kind is real, and Docker a stand-in.

use std::fs;

use serde_json::json;

use super::image::Image;
use super::installation::{Installation, with_storage};
use super::running::mirror;
use crate::support::{Mixin, StandInDocker, object};

#[test]
fn every_step_of_an_uninstall_finds_the_local_cluster() {
    with_storage(|porter| {
        let docker = StandInDocker::start();
        let Some(tools) = docker.serve(Mixin::offline()) else {
            return;
        };
        for program in ["kind", "docker"] {
            fs::copy(
                tools.folder("bin").join(program),
                porter.sandbox.path(program),
            )
            .unwrap();
        }
        let steps = ["one", "two"].map(|name| {
            let file = format!("{name}.yaml");
            porter
                .sandbox
                .write(&file, object("v1/ConfigMap", name, "").to_string());
            let local = "${ bundle.parameters.local }";
            json!({"kubernetes": {"description": name, "local": local, "manifests": [file]}})
        });
        let steps = json!(steps);
        porter.write_bundle(&format!(
            "
            mixins: [kubernetes]
            parameters: [{{name: local, type: boolean, default: true}}]
            install: {steps}
            uninstall: {steps}"
        ));
        let mirror = mirror();
        let mut image = Image::build(&porter, &mirror);
        let path = "/cnab/app:/usr/local/bin:/usr/bin:/bin";
        image.environment.insert("PATH".into(), path.into());
        let bundle = Installation::new(porter, image, json!({}));

        bundle.act("install", &[]).success();
        let cluster = docker.cluster().unwrap();
        assert!(cluster.get("configmap/two", "default").is_some());
        bundle
            .act("uninstall", &[])
            .success()
            .never_says("nothing to uninstall");
        assert!(cluster.get("configmap/two", "default").is_none());
        assert!(docker.host().node.is_none());
    });
}
