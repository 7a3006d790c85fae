//! An application that uses `include`, `createNamespace`, `generate`, a Job that reruns, `restartOnChange` and `keep`.

use super::*;
use base64::prelude::*;

const STEPS: &str = "
    - kubernetes: {namespace: NAME, createNamespace: true, manifests: [base.yaml]}
    - kubernetes: {namespace: NAME, manifests: [app.yaml], applySet: shop, restartOnChange: true}
";
const STEP: &str = "{include: deploy.yaml}";
const CHECKSUM: &str = "/spec/template/metadata/annotations/kubernetes.porter.sh~1checksum";

#[derive(Clone)]
struct Shop<'a> {
    cluster: &'a Cluster,
    namespace: String,
}

fn annotated(object: Value, annotation: &str) -> Value {
    changed(
        object,
        &format!("metadata: {{annotations: {{{annotation}}}}}"),
    )
}

impl<'a> Shop<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        let namespace = unique("shop");
        Self { cluster, namespace }
    }

    /// Two versions differ in one value of a ConfigMap and one of a Secret, each of which one Deployment reads.
    fn lay_out(&self, mixin: Mixin, version: &str) -> Mixin {
        let namespace = &self.namespace;
        let reading = |name, source| {
            let container = format!("{{name: main, image: a, envFrom: [{source}]}}");
            let spec = format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}");
            let need = format!(
                "config.kubernetes.io/depends-on: batch/namespaces/{namespace}/Job/migrate"
            );
            annotated(changed(deployment(name, "a"), &spec), &need)
        };
        let pod = "{restartPolicy: Never, containers: [{name: main, image: a}]}";
        let job = object(
            "batch/v1/Job",
            "migrate",
            &format!("spec: {{template: {{spec: {pod}}}}}"),
        );
        let secret = object(
            "v1/Secret",
            "db",
            &format!("stringData: {{key: {SECRET}-{version}}}"),
        );
        let objects = [
            reading("web", "{configMapRef: {name: settings}}"),
            reading("worker", "{secretRef: {name: db}}"),
            annotated(job, "kubernetes.porter.sh/update: rerun"),
            annotated(secret, "kubernetes.porter.sh/generate: password"),
            config_map("settings", &format!("version: {version}")),
            config_map(&format!("dropped-{version}"), ""),
            annotated(
                config_map(&format!("kept-{version}"), ""),
                "kubernetes.porter.sh/keep: 'true'",
            ),
        ];
        mixin.write(
            "app.yaml",
            objects.map(|it| format!("---\n{it}\n")).concat(),
        );
        mixin.write("base.yaml", config_map("base", "").to_string());
        mixin.write("deploy.yaml", STEPS.replace("NAME", namespace));
        mixin
    }

    fn field(&self, object: &str, pointer: &str) -> Option<Value> {
        self.cluster
            .get(object, &self.namespace)?
            .pointer(pointer)
            .cloned()
    }

    fn password(&self) -> Option<String> {
        let encoded = self.field("secret/db", "/data/password")?;
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str()?).ok()?).ok()
    }

    /// As the Job controller would. The Job may be replaced at any moment, so a refusal is no fault.
    fn complete_job(&self) {
        let path = format!("/apis/batch/v1/namespaces/{}/jobs/migrate", self.namespace);
        let job = self.cluster.get_path(&path);
        if job.is_some_and(|job| job["status"]["completionTime"].is_null()) {
            let now = "2026-01-01T00:00:00Z";
            let conditions = ["SuccessCriteriaMet", "Complete"]
                .map(|kind| json!({"type": kind, "status": "True"}));
            let status = json!({"startTime": now, "completionTime": now, "conditions": conditions});
            self.cluster
                .patch(&format!("{path}/status"), &json!({"status": status}));
        }
    }

    /// What must be another after each upgrade.
    fn marks(&self) -> [Option<Value>; 3] {
        [
            self.field("deployment/web", CHECKSUM),
            self.field("deployment/worker", CHECKSUM),
            self.field("job/migrate", "/metadata/uid"),
        ]
    }

    fn names(&self) -> Vec<String> {
        let kinds = ["configmaps", "secrets", "deployments.apps", "jobs.batch"];
        let objects = kinds
            .iter()
            .flat_map(|kind| self.cluster.list(kind, &self.namespace));
        objects
            .map(|it| it["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }

    fn trial(&self, saboteur: &Saboteur, version: &str) -> Trial<'a> {
        let mixin = Mixin::offline().kubeconfig(saboteur.way_to(self.cluster));
        let (shop, version, before) = (self.clone(), version.to_owned(), self.marks());
        let (mixin, old_password) = (self.lay_out(mixin, &version), self.password());
        let state = move |_: &Outcome| {
            let (marks, password) = (shop.marks(), shop.password());
            let namespace = format!("namespace/{}", shop.namespace);
            let is_renewed = [0, 1, 2].map(|it| marks[it].is_some() && marks[it] != before[it]);
            json!({
                "names": shop.names().join(" ").replace(&version, "VERSION"),
                "namespace": shop.field(&namespace, "/status/phase"),
                "is current": shop.field("configmap/settings", "/data/version") == Some(json!(version)),
                "is renewed": is_renewed,
                "has migrated": shop.field("job/migrate", "/status/completionTime"),
                "password": [password.is_some(), password == old_password],
            })
        };
        let (tending, reading) = (self.clone(), self.clone());
        Trial {
            tend: Box::new(move || tending.complete_job()),
            generated: Box::new(move || reading.password()),
            ..Trial::new(mixin, STEP.into(), vec![self.cluster], state)
        }
    }

    fn install(&self, version: &str) {
        let mixin = self.lay_out(Mixin::on(self.cluster), version);
        finish(mixin.spawn_step("install", STEP), || self.complete_job()).success();
    }
}

/// One test, since a control plane costs more than the runs of a short campaign.
#[test]
fn an_included_application_survives_its_whole_life() {
    let cluster = &Cluster::start();
    let installed = campaign("shop install", &Kind::ON_CLUSTERS, |_, saboteur| {
        Shop::new(cluster).trial(saboteur, "first")
    });
    assert_eq!(installed["is renewed"], json!([true, true, true]));
    assert_eq!(installed["password"], json!([true, false]));

    let shop = Shop::new(cluster);
    let version = |round| format!("round-{round:04}");
    shop.install(&version(0));
    let upgraded = campaign("shop upgrade", &Kind::ON_CLUSTERS, |round, saboteur| {
        let mut trial = shop.trial(saboteur, &version(round + 1));
        if let Some(older) = round.checked_sub(1) {
            let kept = format!("configmap/kept-{}", version(older));
            cluster
                .delete(&cluster.path(&kept, &shop.namespace))
                .success();
        }
        let (state, earlier) = (trial.state, version(round));
        trial.state =
            Box::new(move |last| yaml(&state(last).to_string().replace(&earlier, "EARLIER")));
        trial
    });
    let names = upgraded["names"].as_str().unwrap();
    assert!(
        names.contains("kept-EARLIER") && !names.contains("dropped-EARLIER"),
        "{names}"
    );
    assert_eq!(upgraded["is renewed"], json!([true, true, true]));
    assert_eq!(upgraded["password"], json!([true, true]));

    let removed = campaign("shop uninstall", &Kind::ON_CLUSTERS, |_, saboteur| {
        let shop = Shop::new(cluster);
        shop.install("first");
        Trial {
            action: "uninstall",
            generated: Box::new(|| None),
            tend: Box::new(|| {}),
            ..shop.trial(saboteur, "first")
        }
    });
    let names = removed["names"].as_str().unwrap();
    assert!(
        names.starts_with("kept-VERSION") && !names.contains("web"),
        "{names}"
    );
    assert_eq!(removed["namespace"], "Active");
}
