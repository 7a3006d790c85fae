//! Images: Porter's relocation, a step's `images` and `pullSecrets`, and the commands that list them.

mod listing;

use crate::support::*;
use serde_json::{Map, Value, json};

const TARGET: &str = "reg.example/team/shop";

fn digest(index: usize) -> String {
    format!("sha256:{:064x}", index + 1)
}

/// What the image at `index` of [`published`] becomes.
pub fn copy(index: usize, tag: &str) -> String {
    format!("{TARGET}:{tag}@{}", digest(index))
}

/// `mixin` with the files of a bundle that declares `images`, as Porter has published and pulled it.
pub fn published(mixin: Mixin, images: &[&str]) -> Mixin {
    let [mut declared, mut keys, mut mapping]: [Map<String, Value>; 3] = Default::default();
    for (index, image) in images.iter().enumerate() {
        let (repository, tag) = image.rsplit_once(':').unwrap();
        let (alias, digest) = (format!("image-{index}"), digest(index));
        let key = format!("{repository}@{digest}");
        let entry = json!({"repository": repository, "tag": tag, "digest": digest});
        declared.insert(alias.clone(), entry);
        keys.insert(alias, json!({"image": key, "contentDigest": digest}));
        mapping.insert(key, format!("{TARGET}@{digest}").into());
    }
    let manifest = json!({"mixins": ["kubernetes"], "images": declared});
    mixin.write("cnab/app/porter.yaml", format!("---\n{manifest}"));
    mixin.write("cnab/app/image-map.json", json!(keys).to_string());
    mixin.write(
        "cnab/app/relocation-mapping.json",
        json!(mapping).to_string(),
    );
    let description = mixin.path("cnab/bundle.json");
    mixin.env("KUBERNETES_MIXIN_BUNDLE_JSON", description)
}

fn pod(name: &str, image: &str) -> String {
    let spec = json!({"containers": [{"name": "main", "image": image}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
    format!("---\n{pod}\n")
}

fn render(mixin: &Mixin, fields: &str) -> Outcome {
    let step = format!("{{description: A, {fields}}}");
    mixin.run(&["render", "-o", "json"], payload("install", &[&step]))
}

fn images_of_pods(outcome: &Outcome) -> Vec<String> {
    let list = outcome.success().json();
    let image = |pod: &Value| {
        pod["spec"]["containers"][0]["image"]
            .as_str()
            .map(Into::into)
    };
    let pods = list["items"].as_array().unwrap();
    pods.iter().filter_map(image).collect()
}

const SHOP: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 0
      selector: {matchLabels: {image: nginx}}
      template:
        metadata: {labels: {image: nginx}}
        spec:
          imagePullSecrets: [{name: own}]
          initContainers: [{name: first, image: 'busybox:1.36'}]
          containers:
            - name: web
              image: docker.io/library/nginx:1.27
              env: [{name: HELPER, value: '${HELPER}'}, {name: ADDRESS, value: 'nginx:80'}]
    ---
    {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
";

#[test]
fn a_relocated_bundle_is_planned_run_and_checked_alike() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace();
    let mixin = published(Mixin::on(cluster), &["nginx:1.27", "ghcr.io/acme/job:v2"]);
    mixin.write("shop.yaml", SHOP);
    let step = format!(
        "{{description: A, namespace: {namespace}, manifests: [shop.yaml], applySet: shop, \
         variables: {{HELPER: 'ghcr.io/acme/job:v2'}}, pullSecrets: [registry, own]}}"
    );
    let input = payload("install", &[&step]);
    mixin.run(&["plan"], &input).success().logs(&copy(1, "v2"));
    let unpublished = Mixin::on(cluster);
    unpublished.write("shop.yaml", SHOP);
    unpublished.step("install", &step).success();
    let plan = mixin.run(&["plan", "--full"], &input).success();
    plan.prints(&copy(0, "1.27"));

    let outcome = mixin.step("upgrade", &step).success();
    outcome.logs("`busybox:1.36`, in deployment");
    outcome.never_says("`nginx:80`");
    let web = cluster.get("deployment/web", &namespace).unwrap();
    let pod = &web["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], copy(0, "1.27"));
    assert_eq!(pod["containers"][0]["env"][0]["value"], copy(1, "v2"));
    assert_eq!(pod["containers"][0]["env"][1]["value"], "nginx:80");
    assert_eq!(pod["initContainers"][0]["image"], "busybox:1.36");
    let (own, registry) = (json!({"name": "own"}), json!({"name": "registry"}));
    assert_eq!(pod["imagePullSecrets"], json!([own, registry]));
    let account = cluster.get("serviceaccount/web", &namespace).unwrap();
    assert_eq!(account["imagePullSecrets"], json!([registry, own]));

    let mark = cluster.mark();
    mixin.step("upgrade", &step).success();
    assert_eq!(mark.writes_in(&namespace).len(), 0);
    mixin.run(&["plan", "--exit-code"], &input).success();
    let seen = json!({"observedGeneration": web["metadata"]["generation"]});
    cluster.set_status("deployment/web", &namespace, seen);
    mixin.run(&["status"], &input).success();

    // Outside the bundle, where porter.yaml has no digests.
    let mixin = mixin.env("KUBERNETES_MIXIN_BUNDLE_JSON", "absent/bundle.json");
    std::fs::remove_file(mixin.path("cnab/app/image-map.json")).unwrap();
    let images = "{a: {repository: nginx, tag: 1.27}, b: {repository: ghcr.io/acme/job, tag: v2}}";
    let manifest = format!("mixins: [kubernetes]\nimages: {images}\n{input}");
    mixin.write("porter.yaml", manifest);
    let mapping = "--relocation-mapping=cnab/app/relocation-mapping.json";
    mixin.run(&["status", mapping], "").success();
    mixin.run(&["status"], "").exits_with(2);
}

#[test]
fn a_kustomization_is_relocated_after_the_steps_own_overrides() {
    let mixin = published(Mixin::offline(), &["nginx:1.10", "nginx:1.28"]);
    mixin.write("app/pods.yaml", pod("a", "nginx") + &pod("b", "old:1"));
    let kustomization = "{resources: [pods.yaml], images: [{name: nginx, newTag: '1.10'}]}";
    mixin.write("app/kustomization.yaml", kustomization);
    let manifest = std::fs::read_to_string(mixin.path("cnab/app/porter.yaml")).unwrap();
    mixin.write(
        "cnab/app/porter.yaml",
        manifest.replace("\"1.10\"", " 1.10"),
    );
    let outcome = render(
        &mixin,
        "kustomize: [app], images: {old: {name: nginx, tag: '1.28'}}",
    );
    assert_eq!(images_of_pods(&outcome), [copy(0, "1.10"), copy(1, "1.28")]);
    outcome.never_says("warning");
}

#[test]
fn a_mapping_that_cannot_be_read_stops_the_step() {
    let mixin = published(Mixin::offline(), &[]);
    mixin.write("pod.yaml", pod("a", "nginx"));
    for (text, reason) in [("[]", "is not a map"), (r#"{"nginx": 1}"#, "at `nginx`")] {
        mixin.write("cnab/app/relocation-mapping.json", text);
        let outcome = render(&mixin, "manifests: [pod.yaml]").failure();
        outcome.logs("relocation-mapping.json").logs(reason);
    }
}

#[test]
fn the_new_keys_reach_manifests_and_mistaken_ones_are_named() {
    let mixin = Mixin::offline();
    let pods = pod("a", "docker.io/calico/node:v3") + &pod("b", "node:v3");
    mixin.write("pods.yaml", pods);
    let with = |images: &str| render(&mixin, &format!("manifests: [pods.yaml], {images}"));
    let outcome = with("images: {'*': {repository: m.io/x}, calico/node: {name: calico}}");
    assert_eq!(
        images_of_pods(&outcome),
        ["m.io/x/calico:v3", "m.io/x/node:v3"]
    );

    for (fields, reason) in [
        (
            "images: {'*': {repository: m.io}}",
            "the one `m.io/node:v3`",
        ),
        ("images: {all: {repository: m.io}}", "`\"*\"` or an image's"),
        ("images: {'calico/*': {tag: a}}", "names neither an image"),
        ("pullSecrets: ['My Secret']", "`pullSecrets`"),
    ] {
        with(fields).failure().logs(reason);
    }
    let outcome = with("images: {nod: {tag: a}}").success();
    outcome.logs("`images.nod` matches no image");
    let outcome = render(
        &mixin,
        "providers: [cluster-api], repository: none, images: {aws: {tag: a}}",
    );
    outcome.failure().logs("did you mean `infrastructure-aws`?");
}

#[test]
fn a_template_takes_an_image_from_porter_yaml() {
    let mixin = Mixin::offline();
    mixin.write("pod.yaml", pod("a", "${IMAGE}"));
    let write = |fields: &str| {
        let image = "${ bundle.images.web.repository }@${ bundle.images.web.digest }";
        let step = format!("{{manifests: [pod.yaml], variables: {{IMAGE: '{image}'}}}}");
        let head = "schemaVersion: 1.0.1\nmixins: [kubernetes]";
        let images = format!("images: {{web: {{repository: ghcr.io/acme/web, {fields}}}}}");
        let steps = payload("install", &[&step]);
        mixin.write("porter.yaml", format!("{head}\n{images}\n{steps}"));
    };
    write(&format!("digest: '{}'", digest(0)));
    let image = format!("ghcr.io/acme/web@{}", digest(0));
    let outcome = mixin.run(&["render", "-o", "json"], "");
    assert_eq!(images_of_pods(&outcome), [image.as_str()]);
    let outcome = mixin.run(&["vendor", "--to", "vendor"], "").success();
    assert_eq!(outcome.stdout.trim(), image);
    write("tag: v1");
    mixin.run(&["images", "--check"], "").success();

    let relocated = format!("{TARGET}@{}", digest(0));
    mixin.write("mapping.json", json!({image: relocated}).to_string());
    let outcome = mixin.run(
        &["render", "-o=json", "--relocation-mapping=mapping.json"],
        "",
    );
    assert_eq!(images_of_pods(&outcome), [relocated]);
    outcome.never_says("not copied");
}
