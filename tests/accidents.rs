//! Slips that must not pass for a wish: a moved or emptied file, and a value that came out empty.

use crate::support::*;

/// A set of `app/web.yaml` and `app/db.yaml`.
fn installed() -> Site {
    let site = Site::new();
    for name in ["web", "db"] {
        site.mixin.write(
            &format!("app/{name}.yaml"),
            config_map(name, "").to_string(),
        );
    }
    upgrade(&site, "manifests: [app]").success();
    site
}

fn upgrade(site: &Site, fields: &str) -> Outcome {
    site.mixin
        .step("upgrade", format!("{{applySet: shop, {fields}}}"))
}

#[test]
fn a_file_that_moved_below_a_glob_is_not_pruned() {
    let site = installed();
    std::fs::remove_file(site.mixin.path("app/db.yaml")).unwrap();
    site.mixin
        .write("app/data/db.yaml", config_map("db", "").to_string());
    for fields in [
        "manifests: ['app/*.yaml']",
        "manifests: ['app/*.yaml'], recursive: true",
    ] {
        let outcome = upgrade(&site, fields).failure();
        outcome.logs("would be pruned, while the manifests in `app/data` are not read");
    }
    let outcome = upgrade(&site, "manifests: ['app/**/*.yaml'], recursive: true");
    outcome.success().prints("2 unchanged");
    let outcome = upgrade(&site, "manifests: ['app/w*.yaml']");
    outcome.success().prints("configmap/db pruned");
}

#[test]
fn an_emptied_file_prunes_nothing_until_a_comment_says_so() {
    let site = installed();
    site.mixin.write_bytes("app/new.yaml", "");
    upgrade(&site, "manifests: [app]").success();
    std::fs::remove_file(site.mixin.path("app/new.yaml")).unwrap();

    site.mixin.write_bytes("app/db.yaml", "");
    site.mixin
        .write("app/Kustomization", "resources: [web.yaml, db.yaml]");
    for fields in [
        "manifests: [app]",
        "manifests: ['app/*.yaml']",
        "kustomize: [app]",
    ] {
        upgrade(&site, fields)
            .failure()
            .logs("app/db.yaml` is empty");
    }
    assert!(site.is_present("configmap/db"));
    site.mixin.write("app/db.yaml", "# No database any more.");
    upgrade(&site, "manifests: [app]")
        .success()
        .prints("configmap/db pruned");
}

#[test]
fn an_empty_variable_is_no_objects_namespace() {
    let mixin = Mixin::offline();
    let object = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  namespace: ";
    mixin.write("k/kustomization.yaml", "resources: [a.yaml]");
    let render = |namespace: &str, source: &str| {
        mixin.write("k/a.yaml", format!("{object}{namespace}"));
        let step = format!("{source}\nvariables: {{NS: ''}}");
        mixin.run(&["render"], payload("install", &[&step]))
    };
    for source in ["manifests: [k/a.yaml]", "kustomize: [k]"] {
        render("${NS}", source)
            .failure()
            .logs("since the variable `NS` is");
        render("${NS:-shop}", source)
            .success()
            .prints("namespace: shop");
        render("''", source).success();
    }
}

#[test]
fn an_empty_parameter_means_the_default_only_where_that_is_meant_or_promised() {
    let mixin = Mixin::offline();
    mixin.write("a.yaml", config_map("a", "").to_string());
    let render = |default: &str, fields: &str| {
        let head = "schemaVersion: 1.0.1\nmixins: [kubernetes]";
        let parameters = format!("parameters: [{{name: it, default: '{default}'}}]");
        let steps = payload("install", &[fields]);
        mixin.write("porter.yaml", format!("{head}\n{parameters}\n{steps}"));
        mixin.run(&["render", "--param", "it="], "")
    };
    for key in ["namespace", "context", "kubeConfig"] {
        let bare = format!("manifests: [a.yaml]\n{key}: ${{ bundle.parameters.it }}");
        let quoted = format!("manifests: [a.yaml]\n{key}: '${{ bundle.parameters.it }}'");
        let refusal = format!("`{key}` is empty, since `bundle.parameters.it` is");
        render("prod", &quoted).success();
        render("prod", &format!("{bare}\napplySet: a")).success();
        render("", &format!("{quoted}\napplySet: a")).success();
        render("prod", &format!("{quoted}\napplySet: a"))
            .failure()
            .logs(&refusal);

        mixin.write("deploy.yaml", payload("", &[&bare]).replace(":\n- ", "- "));
        render("", "include: deploy.yaml").success();
        render("prod", "include: deploy.yaml")
            .failure()
            .logs(&refusal);
    }
}

#[test]
fn an_empty_output_is_no_later_steps_namespace() {
    let site = Site::new();
    site.mixin.write("b.yaml", config_map("b", "").to_string());
    site.run("install", &[config_map("a", "where: ''")], "")
        .success();
    site.mixin.write(
        "deploy.yaml",
        "
        - kubernetes: {outputs: [{name: where, resourceType: cm, resourceName: a, jsonPath: '{.data.where}'}]}
        - kubernetes: {manifests: [b.yaml], namespace: '${ bundle.outputs.where }'}
        ",
    );
    let outcome = site.mixin.step("install", "include: deploy.yaml").failure();
    outcome.logs("`namespace` is empty, since `bundle.outputs.where` is");
    assert!(!site.is_present("configmap/b"));
}
