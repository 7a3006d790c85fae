//! `images` and `vendor`.

use std::collections::BTreeSet;

use regex::Regex;

use super::*;

#[test]
fn the_printed_block_satisfies_the_check_and_keeps_what_was_declared() {
    let mixin = Mixin::offline();
    let pinned = format!("quay.io/a/b.c@{}", digest(0));
    let images = [
        "nginx:1.10",
        "library/nginx:1.10",
        "nginx",
        "redis:7",
        &pinned,
    ];
    let pods = (0..).zip(images).map(|(at, it)| pod(&format!("p{at}"), it));
    mixin.write("pods.yaml", String::from_iter(pods));
    let write = |images: &str| {
        let step = "{manifests: [pods.yaml], images: {redis: {tag: '8'}}}";
        let steps = payload("install", &[step]);
        mixin.write(
            "porter.yaml",
            format!("mixins: [kubernetes]\n{images}{steps}"),
        )
    };
    write("images:\n  nginx: {repository: other/tool, tag: 2.10, description: Kept}\n");
    let outcome = mixin.run(&["images", "--check"], "").exits_with(2);
    outcome.logs("lacks 4 images").logs("`redis:8`");
    let block = mixin.run(&["images"], "").success().stdout;
    let expected = json!({
        "b-c": {"repository": "quay.io/a/b.c", "digest": digest(0)},
        "nginx": {"repository": "other/tool", "tag": "2.10", "description": "Kept"},
        "nginx-2": {"repository": "library/nginx", "tag": "1.10"},
        "nginx-3": {"repository": "nginx", "tag": "latest"},
        "redis": {"repository": "redis", "tag": "8"},
    });
    assert_eq!(yaml(&block), json!({"images": expected}));

    write(&block);
    let outcome = mixin.run(&["images", "--check", "-o", "json"], "");
    assert_eq!(
        outcome.success().json(),
        json!({"images": expected, "missing": [], "complete": true})
    );
    assert_eq!(mixin.mirror_requests(), Vec::<String>::new());
}

#[test]
fn every_value_of_an_enum_counts_unless_the_parameter_is_given() {
    let mixin = Mixin::offline();
    mixin.write("dev.yaml", pod("a", "nginx:1"));
    mixin.write("prod.yaml", pod("a", "nginx:2"));
    let steps = payload(
        "install",
        &["{manifests: ['${ bundle.parameters.env }.yaml']}"],
    );
    for default in [", default: dev", ""] {
        let head = "schemaVersion: 1.0.1\nmixins: [kubernetes]\nimages: {nginx: {repository: nginx, tag: '1'}}";
        let parameters =
            format!("parameters: [{{name: env, type: string, enum: [dev, prod]{default}}}]");
        mixin.write("porter.yaml", format!("{head}\n{parameters}\n{steps}"));
        mixin
            .run(&["images", "--check"], "")
            .exits_with(2)
            .logs("`nginx:2`");
        mixin
            .run(&["images", "--check", "--param", "env=dev"], "")
            .success();
    }
}

#[test]
fn the_check_does_not_pass_what_it_could_not_read() {
    let mixin = Mixin::offline();
    mixin.write("pod.yaml", pod("a", "${IMAGE}"));
    for (manifest, reason) in [
        ("pod.yaml", "`${IMAGE}` has a variable with no value"),
        ("absent.yaml", "absent.yaml"),
        ("a/${ bundle.parameters.b }", "a template with no value"),
    ] {
        let steps = payload("install", &[&format!("manifests: ['{manifest}']")]);
        let head = "schemaVersion: 1.0.1\nmixins: [kubernetes]\nparameters: [{name: b}]";
        mixin.write("porter.yaml", format!("{head}\n{steps}"));
        mixin.run(&["images"], "").success().logs(reason);
        let outcome = mixin.run(&["images", "--check"], "").exits_with(1);
        outcome.logs("cannot tell whether");
    }
}

#[test]
fn a_file_does_not_stand_in_for_a_variable_whose_parameter_has_no_value() {
    let mixin = Mixin::offline();
    mixin.write("pod.yaml", pod("a", "${IMAGE}"));
    mixin.write("values.yaml", "IMAGE: nginx:1.27");
    let step = "{manifests: [pod.yaml], variablesFrom: [values.yaml], variables: {IMAGE: '${ bundle.parameters.b }'}}";
    let head = "schemaVersion: 1.0.1\nmixins: [kubernetes]\nparameters: [{name: b}]";
    let images = "images: {nginx: {repository: nginx, tag: '1.27'}}";
    let steps = payload("install", &[step]);
    mixin.write("porter.yaml", format!("{head}\n{images}\n{steps}"));
    let outcome = mixin.run(&["images", "--check"], "").exits_with(1);
    outcome.logs("`${IMAGE}` has a variable with no value");
}

#[test]
fn every_image_of_the_default_flavor_of_aws_is_listed_and_follows() {
    let Some(data) = shared_data() else { return };
    let mixin = Mixin::offline();
    std::fs::create_dir(mixin.path("repository")).unwrap();
    let releases = std::fs::read_dir(data.join("providers")).unwrap();
    let releases = releases.map(|entry| entry.unwrap().path());
    for folder in releases.chain([data.join("cert-manager")]) {
        let link = mixin.path("repository").join(folder.file_name().unwrap());
        std::os::unix::fs::symlink(folder, link).unwrap();
    }
    let run = |mixin: &Mixin, arguments: &[&str], images: &str| {
        let step = format!(
            "
            repository: repository
            providers: [cluster-api:v1.13.2, infrastructure-aws:v2.11.1]
            images: {images}
            variables:
              {{AWS_B64ENCODED_CREDENTIALS: eA==, AWS_REGION: x, AWS_SSH_KEY_NAME: x,
                AWS_CONTROL_PLANE_MACHINE_TYPE: x, AWS_NODE_MACHINE_TYPE: x}}
            clusters: [{{name: prod, kubernetesVersion: v1.34.3, workerMachineCount: 1}}]
            "
        );
        mixin.run(arguments, payload("install", &[&step])).success()
    };
    let pattern = Regex::new(r#"image(?:: |=)"?([\w./:@-]+)"#).unwrap();
    let images_in = |text: &str| -> BTreeSet<String> {
        let found = pattern.captures_iter(text);
        found.map(|found| found[1].to_owned()).collect()
    };
    let all = "{all: {repository: corp.example/all}}";
    let listed = run(&mixin, &["vendor", "--to", "vendor"], all).stdout;
    let listed = Vec::from_iter(listed.lines());
    let plain = run(&mixin, &["render"], "{}").stdout;
    assert_eq!(Vec::from_iter(&images_in(&plain)), listed);
    // Fifteen of containers, and the one that cert-manager is given as an argument.
    assert_eq!(listed.len(), 16);

    let both = "{all: {repository: corp.example/all}, '*': {repository: corp.example/rest}}";
    let mirrored = images_in(&run(&mixin, &["render"], both).stdout);
    let count = |prefix| mirrored.iter().filter(|it| it.starts_with(prefix)).count();
    assert_eq!(
        ["corp.example/all/", "corp.example/rest/"].map(count),
        [7, 9]
    );
    let block = run(&mixin, &["images", "-o", "json"], both).json();
    assert_eq!(block["missing"], json!(mirrored));

    let relocated = run(&published(mixin, &listed), &["render"], "{}");
    let mut expected = plain;
    for (index, image) in listed.iter().enumerate() {
        expected = expected.replace(image, &copy(index, image.rsplit(':').next().unwrap()));
    }
    assert!(relocated.stdout == expected, "more than the images differs");
    relocated.never_says("not copied");
}
