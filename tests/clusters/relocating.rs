//! A cluster whose add-ons and static pods are relocated.

use super::*;
use crate::relocating::{copy, published};

const ADD_ON: &str = "
---
apiVersion: v1
kind: ConfigMap
metadata: {name: '${CLUSTER_NAME}-vip'}
data:
  pod.yaml: |
    kind: Pod  # static
    spec:
      containers:
      - image: ghcr.io/kube-vip/kube-vip:${VIP_VERSION:-v0.6.4}
      - image: ${PROXY_IMAGE:-envoy:v1}
";

#[test]
fn a_relocated_cluster_stays_as_it_is_when_run_again() {
    let mut site = Site::new();
    let images = ["ghcr.io/kube-vip/kube-vip:v0.6.4", "envoy:v1"];
    site.mixin = published(site.mixin, &images);
    let template = Contract::V1Beta2.template() + ADD_ON;
    site.mixin.write("template.yaml", template);
    let fields = |values: &str| {
        format!("clusters: [{{name: prod, template: template.yaml, {values}}}], pullSecrets: [a]")
    };
    site.run("install", &fields(NEW)).success();
    let (vip, proxy) = (copy(0, "v0.6.4"), copy(1, "v1"));
    assert_eq!(
        site.get("configmap/prod-vip").unwrap()["data"]["pod.yaml"],
        format!(
            "kind: Pod  # static\nspec:\n  containers:\n  - image: {vip}\n  - image: {proxy}\n"
        )
    );
    let workers = site.management.list("machinedeployments", &site.namespace);
    assert_eq!(
        workers[0]["spec"]["template"]["spec"].get("imagePullSecrets"),
        None
    );

    for values in [NEW, ""] {
        let input = payload("upgrade", &[&site.step(&fields(values))]);
        site.mixin.run(&["plan", "--exit-code"], &input).success();
        let outcome = site.mixin.run(&["upgrade"], &input).success();
        outcome.never_says("configured").never_says("not copied");
    }
}
