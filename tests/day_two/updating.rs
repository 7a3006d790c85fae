use super::*;

#[test]
fn a_misspelt_or_misplaced_annotation_stops_the_step_before_any_write() {
    let site = Site::new();
    let plain = || config_map("wrong", "a: b");
    let with = |metadata: &str| changed(plain(), &format!("metadata: {{{metadata}}}"));
    let endless = object("v1/Pod", "wrong", "spec: {}");
    let cases = [
        (
            annotated(plain(), "kep", "true"),
            "did you mean `kubernetes.porter.sh/keep`?",
        ),
        (
            with("annotations: {porter.sh/keep: 'true'}"),
            "unknown annotation `porter.sh/keep`",
        ),
        (
            with("annotations: {helm.sh/resource-polcy: keep}"),
            "did you mean `helm.sh/resource-policy`?",
        ),
        (
            with("labels: {kubernetes.porter.sh/keep: 'true'}"),
            "does nothing as a label",
        ),
        (
            annotated(plain(), "rerun", "true"),
            "did you mean `kubernetes.porter.sh/update: rerun`?",
        ),
        (annotated(plain(), "keep", "yes"), "cannot be `yes`"),
        (
            annotated(plain(), "update", "createonly"),
            "write `create-only` or `replace` or `rerun`",
        ),
        (annotated(plain(), "update", "rerun"), "only a Job or a Pod"),
        (annotated(endless, "update", "rerun"), "it never ends"),
        (
            annotated(plain(), "generate", "password"),
            "only for a Secret",
        ),
        (
            annotated(generated_secret(""), "generate", "a b"),
            "not a valid key",
        ),
        (
            annotated(annotated(plain(), "update", "replace"), "keep", "true"),
            "remove one of them",
        ),
    ];
    let mut objects = vec![config_map("sound", "")];
    for (position, (object, _)) in cases.iter().enumerate() {
        objects.push(changed(
            object.clone(),
            &format!("metadata: {{name: wrong-{position}}}"),
        ));
    }
    let mark = site.cluster.mark();
    let outcomes = [
        site.run("install", &objects, METHODS[0]),
        site.run("uninstall", &objects, METHODS[0]),
        command(&site, &["render"], METHODS[0]),
    ];
    for outcome in outcomes {
        outcome
            .failure()
            .logs("12 objects cannot be used")
            .logs("app.yaml:4");
        for (_, message) in &cases {
            outcome.logs(message);
        }
    }
    assert_eq!(mark.writes_in(&site.namespace), []);
}

#[test]
fn a_create_only_object_is_never_changed_but_can_come_to_be_kept() {
    for fields in METHODS {
        let site = Site::new();
        let seed = |data| annotated(config_map("seed", data), "update", "create-only");
        site.run("install", &[seed("a: first")], fields)
            .success()
            .prints("configmap/seed created");
        site.patch("configmap/seed", json!({"data": {"a": "edited"}}));
        let mark = site.cluster.mark();
        site.run("upgrade", &[seed("a: second")], fields)
            .success()
            .prints("configmap/seed unchanged");
        command(&site, &["plan", "--exit-code"], fields).success();
        command(&site, &["status"], fields).success();
        assert_eq!(mark.writes_in(&site.namespace), []);

        site.run(
            "upgrade",
            &[annotated(seed("a: third"), "keep", "true")],
            fields,
        )
        .success();
        site.run("upgrade", &[config_map("other", "")], fields)
            .success()
            .logs("is kept");
        assert_eq!(site.live("configmap/seed")["data"], json!({"a": "edited"}));
    }
}

#[test]
fn replace_is_force_for_one_object() {
    for fields in METHODS {
        let site = Site::new();
        let objects = |data| {
            let fixed = |name| changed(config_map(name, data), "immutable: true");
            [
                annotated(fixed("free"), "update", "replace"),
                fixed("bound"),
            ]
        };
        site.run("install", &objects("a: old"), fields).success();
        site.run("upgrade", &objects("a: old"), fields)
            .success()
            .prints("configmap/free unchanged");
        site.write(&objects("a: new")[..1]);
        command(&site, &["plan"], fields)
            .success()
            .prints("replace   configmap/free");
        command(&site, &["status"], fields)
            .exits_with(2)
            .prints("has drifted");
        site.run("upgrade", &objects("a: new"), fields)
            .failure()
            .prints("configmap/free replaced");
        assert_eq!(site.live("configmap/free")["data"]["a"], "new");
        assert_eq!(site.live("configmap/bound")["data"]["a"], "old");
    }
}

#[test]
fn an_uninstall_heeds_a_policy_that_only_its_manifest_has() {
    let site = Site::new();
    site.run("install", &[config_map("a", "")], METHODS[0])
        .success();
    let policy = "metadata: {annotations: {helm.sh/resource-policy: keep}}";
    site.run(
        "uninstall",
        &[changed(config_map("a", ""), policy)],
        METHODS[0],
    )
    .success();
    assert!(site.is_present("configmap/a"));
}
