use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::*;

use super::*;

fn value(site: &Site, key: &str) -> String {
    let encoded = site.live("secret/db")["data"][key].take();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
}

fn claim(name: &str) -> Value {
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    object("v1/PersistentVolumeClaim", name, spec)
}

fn database() -> Value {
    let mut database = web("db", "envFrom: [{secretRef: {name: db}}]");
    database["kind"] = json!("StatefulSet");
    database["spec"]["volumeClaimTemplates"] = json!([claim("data")]);
    database
}

/// As the StatefulSet's controller, or a stranger, would.
fn make_claim(site: &Site, name: &str) {
    site.cluster
        .apply_in(&site.namespace, &claim(name).to_string());
}

#[test]
fn a_value_is_made_once_is_never_shown_and_reaches_an_output() {
    for (fields, other_method) in [(METHODS[0], METHODS[1]), (METHODS[1], METHODS[0])] {
        let site = Site::new();
        let secret = generated_secret("data: {user: YWRtaW4=}");
        site.plan("install", std::slice::from_ref(&secret), fields)
            .success()
            .prints("\"password\": \"***\"");
        command(&site, &["render"], fields)
            .success()
            .never_says("password: ");
        let output = "{name: password, resourceType: secret, resourceName: db, jsonPath: '{.data.password}', base64Decode: true}";
        let installed = site.run(
            "install",
            &[secret],
            &format!("{fields}, outputs: [{output}]"),
        );
        installed.success().prints("secret/db created");
        let password = value(&site, "password");
        assert!(password.len() == 32 && password.chars().all(|c| c.is_ascii_alphanumeric()));
        assert_eq!(site.mixin.output("password"), password);

        let mark = site.cluster.mark();
        let mut outcomes = vec![
            installed,
            command(&site, &["install"], fields).prints("secret/db unchanged"),
            command(&site, &["plan", "--exit-code", "-o", "json"], fields),
            command(&site, &["status"], fields),
        ];
        assert_eq!(mark.writes_in(&site.namespace), []);

        let grown = [annotated(
            generated_secret(""),
            "generate",
            "password, token",
        )];
        site.write(&grown);
        command(&site, &["status"], fields).exits_with(2);
        outcomes.push(
            command(&site, &["plan"], fields)
                .prints("+ data.token")
                .never_says("data.password"),
        );
        let mut metadata = String::new();
        for method in [fields, other_method, fields] {
            outcomes.push(site.run("upgrade", &grown, method).success());
            metadata += &site.live("secret/db")["metadata"].to_string();
        }
        assert_eq!(value(&site, "password"), password);
        assert_ne!(value(&site, "token"), password);
        assert_eq!(site.live("secret/db")["data"].get("user"), None);
        for spelling in [BASE64_STANDARD.encode(&password), password] {
            assert!(!metadata.contains(&spelling));
            for outcome in &outcomes {
                outcome.success().never_says(&spelling);
            }
        }
    }
}

#[test]
fn a_value_that_was_given_stays_once_it_is_left_to_generate() {
    for fields in METHODS {
        let site = Site::new();
        let given = object("v1/Secret", "db", "stringData: {password: from-the-start}");
        site.run("install", &[given], fields).success();
        let blank = [generated_secret("stringData: {password: ''}")];
        site.write(&blank);
        command(&site, &["plan"], fields)
            .success()
            .never_says("data.password");
        site.run("upgrade", &blank, fields).success();
        assert_eq!(value(&site, "password"), "from-the-start");
        site.run(
            "upgrade",
            &[generated_secret("stringData: {password: chosen}")],
            fields,
        )
        .success();
        assert_eq!(value(&site, "password"), "chosen");
    }
}

#[test]
fn a_replacement_has_the_values_of_the_secret_that_it_replaces() {
    for fields in METHODS {
        let site = Site::new();
        let secret = |user| {
            let fields = format!(
                "type: kubernetes.io/basic-auth, immutable: true, stringData: {{username: {user}}}"
            );
            [annotated(generated_secret(&fields), "update", "replace")]
        };
        site.run("install", &secret("first"), fields).success();
        let password = value(&site, "password");
        site.run("upgrade", &secret("second"), fields)
            .success()
            .prints("secret/db replaced");
        assert_eq!(value(&site, "password"), password);
    }
}

#[test]
fn the_run_that_loses_a_race_takes_the_other_value() {
    for exists in [false, true] {
        let site = Site::new();
        let (cluster, namespace) = (site.cluster, site.namespace.clone());
        if exists {
            cluster.apply_in(&namespace, &object("v1/Secret", "db", "").to_string());
        }
        let has_raced = AtomicBool::new(false);
        let proxy = FaultProxy::start(cluster, move |request| {
            let is_write = request.method != "GET" && request.target.contains("/secrets");
            if is_write && !has_raced.swap(true, Ordering::SeqCst) {
                let winner = object("v1/Secret", "db", "stringData: {password: the-winner}");
                cluster.apply_in(&namespace, &winner.to_string());
            }
            Fault::Pass
        });
        let site = site.with(|mixin| mixin.kubeconfig(proxy.kubeconfig()));
        let fields = format!("namespace: {}, serverSide: true", site.namespace);
        site.run("install", &[generated_secret("")], &fields)
            .success();
        assert_eq!(value(&site, "password"), "the-winner");
    }
}

#[test]
fn the_secret_stays_as_long_as_a_claim_of_its_application() {
    for fields in METHODS {
        let site = Site::new();
        let objects = [generated_secret(""), database()];
        site.run("install", &objects, fields).success();
        let password = value(&site, "password");
        make_claim(&site, "data-db-0");
        make_claim(&site, "a-strangers");
        let reason = "is kept, since persistentvolumeclaim/data-db-0 stays";
        site.run("upgrade", &[config_map("other", "")], fields)
            .success()
            .logs(reason);
        site.run("upgrade", &objects, fields).success();
        site.mixin
            .step("uninstall", "applySet: shop")
            .success()
            .logs(reason);
        // By now no workload tells of the claim.
        site.run("uninstall", &objects, fields)
            .success()
            .logs(reason);
        assert_eq!(value(&site, "password"), password);

        site.cluster.kubectl(&[
            "-n",
            &site.namespace,
            "delete",
            "pvc/data-db-0",
            "--wait=false",
        ]);
        site.run("uninstall", &objects, fields)
            .success()
            .prints("secret/db deleted");
    }
}

#[test]
fn the_claims_of_a_later_step_count_and_those_that_go_too_do_not() {
    let site = Site::new();
    let first = [
        generated_secret(""),
        web("web", "envFrom: [{secretRef: {name: db}}]"),
        claim("uploads"),
    ];
    site.run("install", &first, "").success();
    site.run("install", &[database()], "").success();
    make_claim(&site, "data-db-0");
    site.run("uninstall", &[database()], "").success();
    site.run("uninstall", &first, "wait: false")
        .success()
        .logs("data-db-0 stays");
    let all = [generated_secret(""), claim("data-db-0")];
    site.run("uninstall", &all, "wait: false")
        .success()
        .prints("secret/db deleted");
}

#[test]
fn any_claim_may_be_that_of_a_later_steps_custom_resource() {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd()], "").success();
    let first = [
        generated_secret(""),
        web("web", "envFrom: [{secretRef: {name: db}}]"),
    ];
    let second = [widgets.one("postgres", "spec: {bootstrap: {secret: {name: db}}}")];
    site.run("install", &first, "").success();
    site.run("install", &second, "").success();
    make_claim(&site, "postgres-1");
    site.run("uninstall", &second, "").success();
    site.run("uninstall", &first, "wait: false")
        .success()
        .logs("postgres-1 stays");
    assert!(site.is_present("secret/db"));
}
