//! Kustomizations, and variables in them.

use super::*;

#[test]
fn a_kustomization_under_manifests_points_to_kustomize() {
    let mixin = Mixin::offline();
    mixin.write("app/a.yaml", config_map("a"));
    for head in [
        "",
        "kind: Kustomization\n",
        "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
    ] {
        mixin.write(
            "app/kustomization.yaml",
            format!("{head}resources: [a.yaml]"),
        );
        render(&mixin, json!({"manifests": ["app"]}))
            .failure()
            .logs("list its folder under `kustomize`");
    }
    let flux =
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: flux}";
    mixin.write("app/kustomization.yaml", flux);
    assert_both_read(&mixin, "app", &["a", "flux"]);
}

#[test]
fn variables_fill_manifests_and_kustomizations_alike() {
    let deployment = r#"
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, labels: {version: "${N}"}}
        spec:
          replicas: ${N}
          template:
            spec:
              containers:
              - name: web
                args: ["${N}", "$(HOME) ${HOME} and enough words to make kustomize fold this line at ${ N } ${ N } ${ N }"]
                env: [{name: PORT, value: "${N}"}, {name: NOTE, value: "${NOTE}"}]
    "#;
    let variables = json!({"N": "3", "NOTE": "a: \"b\" # c\n---\n"});
    for version in ["1.20.3", SERVER_VERSION] {
        let mixin = Mixin::offline().kubectl(version);
        mixin.write("-app/web.yaml", deployment);
        mixin.write("-app/kustomization.yaml", "resources: [web.yaml]");
        let plain = items(render(
            &mixin,
            json!({"manifests": ["-app/web.yaml"], "variables": variables}),
        ));
        assert_eq!(
            items(render(
                &mixin,
                json!({"kustomize": ["-app"], "variables": variables})
            )),
            plain
        );
        assert_eq!(plain[0]["spec"]["replicas"], 3);
        let container = &plain[0]["spec"]["template"]["spec"]["containers"][0];
        assert_eq!(
            container["env"],
            json!([{"name": "PORT", "value": "3"}, {"name": "NOTE", "value": variables["NOTE"]}])
        );
        assert!(
            container["args"][1]
                .as_str()
                .unwrap()
                .starts_with("$(HOME) ${HOME} and")
        );
        assert_eq!(
            items(render(&mixin, json!({"kustomize": ["-app"]})))[0]["spec"]["replicas"],
            "${N}"
        );
    }
}

#[test]
fn a_kustomization_comes_from_a_git_repository_at_the_given_tag() {
    let (author, mixin) = (Mixin::offline(), Mixin::offline());
    let git = which::which("git").unwrap();
    author.write("app/kustomization.yaml", "resources: [a.yaml]");
    for tag in ["v1", "v2"] {
        author.write("app/a.yaml", config_map(tag));
        let commit = "-c user.name=test -c user.email=test@example.com commit --message=release";
        for arguments in ["init", "add .", commit, &format!("tag {tag}")] {
            Running::start(author.command(&git).args(arguments.split(' ')), "")
                .wait()
                .success();
        }
    }
    let step = |tag: &str| json!({"kustomize": [format!("file://{}//app?ref={tag}", author.folder("work").display())]});
    render(&mixin, step("v1"))
        .failure()
        .logs("no 'git' program on path");

    let mixin = mixin.env(
        "PATH",
        format!("{}:/usr/bin:/bin", author.folder("bin").display()),
    );
    assert_eq!(
        items(render(&mixin, step("v1")))[0]["metadata"]["name"],
        "v1"
    );
    render(&mixin, step("v3")).failure().logs("failed to run");
}

#[test]
fn a_failed_kustomization_gives_its_reason_and_no_value() {
    let mixin = Mixin::offline();
    mixin.write(
        "app/nameless.yaml",
        "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}",
    );
    mixin.write(
        "app/broken.yaml",
        "apiVersion: v1\nkind: Secret\na: hunter2: b",
    );
    mixin.write("app/a.yaml", config_map("a"));
    for (kustomization, reason) in [
        (
            "resources: [nameless.yaml]",
            "from 'nameless.yaml': missing metadata.name",
        ),
        (
            "resources: [broken.yaml]",
            "line 3: mapping values are not allowed",
        ),
        (
            "resources: [absent.yaml]",
            "absent.yaml: no such file or directory",
        ),
        ("resources: [a.yaml, ./a.yaml]", "already registered id"),
        ("resorces: [hunter2]", "unknown field \"resorces\""),
        (
            "secretGenerator: [{name: a, literals: [hunter2]}]",
            "invalid literal source",
        ),
        (
            "patches: [{patch: 'stringData: {a: hunter2}'}]",
            "unable to parse SM or JSON patch",
        ),
    ] {
        mixin.write("app/kustomization.yaml", kustomization);
        render(&mixin, json!({"kustomize": ["app"]}))
            .failure()
            .logs("`app`")
            .logs(reason)
            .never_says("hunter2");
    }
}
