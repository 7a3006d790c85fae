use super::*;

fn application(mode: &str, key: &str) -> Vec<Value> {
    vec![
        config_map("settings", &format!("mode: {mode}")),
        generated_secret(&format!("stringData: {{key: {key}}}")),
        web("plain", "envFrom: [{configMapRef: {name: settings}}]"),
        web(
            "secret",
            "env: [{name: KEY, valueFrom: {secretKeyRef: {name: db, key: key}}}]",
        ),
        web("neither", "envFrom: [{configMapRef: {name: anothers}}]"),
    ]
}

fn checksums(site: &Site) -> [Value; 3] {
    ["plain", "secret", "neither"].map(|name| {
        let mut live = site.live(&format!("deployment/{name}"));
        live["spec"]["template"]["metadata"]["annotations"]["kubernetes.porter.sh/checksum"].take()
    })
}

#[test]
fn only_the_users_of_a_changed_value_roll() {
    for method in METHODS {
        let (site, fields) = (Site::new(), &format!("{method}, restartOnChange: true"));
        let rolled = |objects: &[Value]| {
            let before = checksums(&site);
            site.run("upgrade", objects, fields).success();
            command(&site, &["plan", "--exit-code"], fields).success();
            let after = checksums(&site);
            [0, 1, 2].map(|at| before[at] != after[at])
        };
        site.run("install", &application("a", "first-key"), fields)
            .success();
        let mut labelled = application("a", "first-key");
        for object in &mut labelled {
            object["metadata"]["labels"] = json!({"version": "2"});
        }
        assert_eq!(rolled(&labelled), [false, false, false]);
        assert_eq!(rolled(&application("b", "first-key")), [true, false, false]);
        site.write(&application("b", "second-key"));
        command(&site, &["plan"], fields)
            .success()
            .prints("update    deployment.apps/secret")
            .never_says("apps/plain");
        assert_eq!(
            rolled(&application("b", "second-key")),
            [false, true, false]
        );
        command(&site, &["status"], fields).prints("no drift");

        site.patch(
            "secret/db",
            json!({"stringData": {"password": "set-by-hand"}}),
        );
        assert_eq!(
            rolled(&application("b", "second-key")),
            [false, true, false]
        );
        site.cluster
            .kubectl(&["-n", &site.namespace, "delete", "secret/db"]);
        assert_eq!(
            rolled(&application("b", "second-key")),
            [false, true, false]
        );
    }
}

#[test]
fn a_run_that_failed_after_the_secret_still_rolls_the_next_time() {
    let (site, fields) = (Site::new(), "restartOnChange: true");
    site.run("install", &application("a", "first-key"), fields)
        .success();
    let before = checksums(&site);
    let mut broken = application("a", "second-key");
    broken[3]["spec"]["replicas"] = json!(-1);
    site.run("upgrade", &broken, fields)
        .failure()
        .prints("secret/db configured");
    site.run("upgrade", &application("a", "second-key"), fields)
        .success();
    assert_ne!(checksums(&site)[1], before[1]);
}

#[test]
fn no_checksum_follows_from_a_secret_value() {
    let (site, fields) = (Site::new(), "restartOnChange: true");
    let rendered = |mode, key| {
        site.write(&application(mode, key));
        let text = command(&site, &["render"], fields).success().stdout;
        let lines = text.lines().filter(|line| line.contains("sh/checksum"));
        Vec::from_iter(lines.map(str::to_owned))
    };
    assert_ne!(rendered("a", "first-key"), rendered("b", "first-key"));
    // The ConfigMap repeats the Secret's value.
    assert_eq!(
        rendered("first-key", "first-key"),
        rendered("second-key", "second-key")
    );
    let [one, other] = [site, Site::new()].map(|site| {
        site.run("install", &application("first-key", "first-key"), fields)
            .success();
        checksums(&site)
    });
    assert!(one[0] != other[0] && one[1] != other[1]);
}
