//! What is known of such steps with no cluster.

use super::*;

#[test]
fn lint_fails_unless_the_kubeconfig_is_state() {
    let mixin = with_files(Mixin::offline());
    let lint = |state: &str, step: &str| {
        let bundle = format!("name: a\nmixins: [kubernetes]\nstate: [{state}]\n");
        mixin.write("porter.yaml", bundle + &payload("install", &[step]));
        mixin.run(&["lint", "-f", "porter.yaml", "-o", "json"], "")
    };
    let (state, whole) = ("{name: k, path: /cnab/app/prod.conf}", step(1, ""));
    assert_eq!(lint(state, &whole).success().json(), json!([]));
    for other in ["", "{name: k, path: /cnab/app/test.conf}"] {
        lint(other, &whole)
            .failure()
            .prints("is not Porter `state`");
    }
    for (fault, message) in [
        (
            whole.replace("cni.yaml", "absent.yaml"),
            "has no `absent.yaml`",
        ),
        (
            whole.replace("clusters: [", "clusters: [{name: b}, "),
            "only one of its step",
        ),
        (
            whole.replace(STAND_IN_PROVIDERS, "[]"),
            "needs the step's `providers`",
        ),
        (
            step(1, "kubeConfig: prod.conf"),
            "names the bootstrap cluster",
        ),
        (step(1, "local: true, context: a"), "keep one of them"),
        (
            step(1, "local: {nodeImage: --privileged}"),
            "is not an image",
        ),
        (
            step(1, "local: {extraMounts: [{hostPath: a}]}"),
            "extraMounts[0]",
        ),
    ] {
        lint(state, &fault).failure().prints(message);
    }
}

#[test]
fn a_clusters_manifests_are_rendered_and_vendored() {
    let host = Server::http(|_| Response::ok(NETWORK));
    let mixin = with_files(Mixin::offline());
    let whole = step(1, "certManager: external");
    let remote = whole.replace("cni.yaml", &format!("'{}/cni.yaml'", host.url()));
    mixin.write("steps.yaml", payload("install", &[&remote]));
    mixin
        .run(&["vendor", "-f", "steps.yaml", "--to", "vendor"], "")
        .success();
    let vendored = remote.replace("repository: repository", "repository: vendor");
    let requests = host.paths();
    mixin
        .run(&["render"], payload("install", &[&vendored]))
        .success()
        .prints("kind: StandInCluster")
        .prints("name: cni");
    assert_eq!(host.paths(), requests);
}

#[test]
fn an_images_key_that_matches_in_no_stage_is_reported_once() {
    let mixin = with_files(Mixin::offline());
    mixin.write(
        "cni.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: cni}, \
         spec: {containers: [{name: cni, image: 'example.test/calico:1'}]}}",
    );
    let images = "certManager: external, images: {calico: {tag: '2'}, calco: {tag: '3'}}";
    for action in ["install", "upgrade"] {
        let outcome = plan(&mixin, action, &step(1, images)).success();
        let lines = outcome.stderr.lines();
        let warnings = Vec::from_iter(lines.filter(|line| line.contains("matches no image")));
        assert_eq!(warnings.len(), 1, "{action}: {warnings:?}");
        assert!(warnings[0].contains("`images.calco`"), "{warnings:?}");
    }
}

#[test]
fn every_action_of_the_example_can_be_planned_with_the_real_providers() {
    let Some(data) = shared_data() else { return };
    let mixin = Mixin::offline().env("AWS_B64ENCODED_CREDENTIALS", "c2VjcmV0");
    let repository = format!("\n    repository: {}", data.join("providers").display());
    let mut lines = 0;
    for file in fs::read_dir(project_path("examples/pivot")).unwrap() {
        let file = file.unwrap();
        let text = fs::read_to_string(file.path()).unwrap();
        lines += text.lines().count();
        let text = text.replace("\n    providers:", &format!("{repository}\n    providers:"));
        mixin.write(file.file_name().to_str().unwrap(), text);
    }
    assert!(lines < 80, "{lines}");
    mixin.write("cni.yaml", NETWORK);
    for (action, verb) in [
        ("install", "create"),
        ("upgrade", "create"),
        ("dry-run", "create"),
        ("uninstall", "delete"),
    ] {
        let arguments = [
            "plan",
            "--action",
            action,
            "--param",
            "network-plugin=cni.yaml",
        ];
        let outcome = mixin.run(&[&arguments[..], &["-f", "porter.yaml"]].concat(), "");
        outcome.success().prints(&format!(
            "{verb}    cluster.cluster.x-k8s.io/prod in clusters"
        ));
    }
}
