//! The guard: what the server would take along with a deletion, and what therefore stays.

use crate::support::*;
use serde_json::{Value, json};

const CLAIM: &str = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

fn claim(name: &str) -> Value {
    object("v1/PersistentVolumeClaim", name, CLAIM)
}

/// Creates `dependent` as a controller would, for the live object `owner`.
fn create_for(site: &Site, owner: &str, dependent: Value) {
    let owner = site.live(owner);
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"],
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"],
    });
    let metadata = json!({"namespace": site.namespace, "ownerReferences": [reference]});
    site.cluster
        .create(&changed(dependent, &format!("metadata: {metadata}")));
}

fn stateful_set(service: &str, size: &str, when_deleted: &str) -> Value {
    let mut set = changed(deployment("db", "postgres"), "kind: StatefulSet");
    let mut template = changed(
        claim("data"),
        &format!("spec: {{resources: {{requests: {{storage: {size}}}}}}}"),
    );
    template
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key == "metadata" || key == "spec");
    set["spec"]["serviceName"] = service.into();
    set["spec"]["volumeClaimTemplates"] = json!([template]);
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({"whenDeleted": when_deleted});
    set
}

#[test]
fn pruning_keeps_the_owner_of_a_claim_and_names_what_goes_with_the_rest() {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd()], "").success();
    let first = [
        config_map("stays", ""),
        widgets.one("db", ""),
        widgets.one("cache", ""),
    ];
    site.run("install", &first, "applySet: shop").success();
    create_for(&site, &widgets.named("db"), config_map("between", ""));
    create_for(&site, "configmap/between", claim("data"));
    create_for(&site, &widgets.named("cache"), config_map("settings", ""));

    let plan = site
        .plan("upgrade", &first[..1], "applySet: shop")
        .success()
        .json();
    assert_eq!(plan["kept"][0]["name"], "db");
    assert_eq!(
        plan["kept"][0]["reason"],
        "persistentvolumeclaim/data would go with it"
    );
    let deleted = plan["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["action"] == "delete")
        .unwrap();
    assert_eq!(
        (&deleted["name"], &deleted["along"][0]["name"]),
        (&json!("cache"), &json!("settings"))
    );

    site.run("upgrade", &first[..1], "applySet: shop")
        .success()
        .prints("/cache pruned\n  with configmap/settings");
    assert!(site.get(&widgets.named("cache")).is_none());
    assert!(site.is_present(&widgets.named("db")) && site.is_present("persistentvolumeclaim/data"));
}

#[test]
fn force_never_takes_a_stateful_sets_claims_nor_is_it_hinted_at() {
    let site = Site::new();
    site.run(
        "install",
        &[stateful_set("old", "1Gi", "Delete"), claim("data-db-0")],
        "",
    )
    .success();
    let uid = site.live("statefulsets.apps/db")["metadata"]["uid"].clone();
    for fields in ["", "force: true"] {
        let renamed = site
            .run("upgrade", &[stateful_set("new", "1Gi", "Delete")], fields)
            .failure();
        renamed
            .logs("it is never replaced, since persistentvolumeclaim/data-db-0")
            .never_says("`force: true`");
    }
    assert_eq!(site.live("statefulsets.apps/db")["metadata"]["uid"], uid);
}

#[test]
fn force_is_no_way_to_grow_a_claim_template() {
    let site = Site::new();
    site.run(
        "install",
        &[stateful_set("db", "1Gi", "Retain"), claim("data-db-0")],
        "",
    )
    .success();
    let grown = [stateful_set("db", "2Gi", "Retain")];
    site.run("upgrade", &grown, "")
        .failure()
        .logs("change the claims themselves")
        .never_says("`force: true`");
    site.run("upgrade", &grown, "force: true")
        .failure()
        .logs("persistentvolumeclaim/data-db-0 would stay as it is");
    site.run(
        "upgrade",
        &[stateful_set("new", "1Gi", "Retain")],
        "force: true",
    )
    .success()
    .prints("replaced");
    assert!(site.is_present("persistentvolumeclaim/data-db-0"));
}

#[test]
fn an_uninstall_keeps_a_namespace_and_a_crd_that_hold_another_sets_members() {
    let (site, widgets, home) = (Site::new(), Widgets::new(), unique("home"));
    let holders = [object("v1/Namespace", &home, ""), widgets.crd()];
    site.run("install", &holders, "").success();
    let theirs = format!("applySet: theirs, namespace: {home}");
    site.run("install", &[widgets.one("a", "")], &theirs)
        .success();

    let outcome = site.run("uninstall", &holders, "").success();
    outcome
        .logs(&format!("namespace/{home} is kept"))
        .logs("belongs to the set `theirs`");
    assert!(site.is_present(&widgets.crd_name()) && site.is_present(&format!("namespace/{home}")));

    site.run("uninstall", &[widgets.one("a", "")], &theirs)
        .success();
    site.run("uninstall", &holders, "wait: false")
        .success()
        .prints("2 deleted");
}

#[test]
fn annotations_keep_an_object_from_pruning_and_uninstall() {
    let site = Site::new();
    let marked = |name: &str, annotation: &str| {
        changed(
            config_map(name, ""),
            &format!("metadata: {{annotations: {{{annotation}}}}}"),
        )
    };
    let objects = [
        marked("kept", "kubernetes.porter.sh/keep: 'true'"),
        marked("helm", "helm.sh/resource-policy: keep"),
        marked("unprunable", "kubernetes.porter.sh/prunable: 'false'"),
        config_map("plain", ""),
    ];
    for (action, named) in [("upgrade", &objects[3..]), ("uninstall", &objects[..])] {
        site.run("install", &objects, "applySet: shop").success();
        site.run(action, named, "applySet: shop")
            .success()
            .logs("it has the annotation `helm.sh/resource-policy`");
        assert!(
            ["kept", "helm", "unprunable"]
                .iter()
                .all(|name| site.is_present(&format!("configmap/{name}")))
        );
    }
    assert!(site.get("configmap/plain").is_none());
}

#[test]
fn an_account_that_cannot_list_claims_keeps_what_it_cannot_judge_for_a_later_run() {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd()], "").success();
    let rules = format!(
        "[{{apiGroups: ['', {}], resources: [configmaps, secrets, widgets], verbs: ['*']}}]",
        widgets.group
    );
    let blind = format!(
        "applySet: shop, kubeConfig: {}",
        json!(site.cluster.account_kubeconfig(&site.namespace, &rules))
    );
    let first = [
        config_map("stays", ""),
        config_map("old", ""),
        widgets.one("db", ""),
    ];
    site.run("install", &first, &blind).success();
    create_for(&site, "configmap/old", claim("data"));

    site.run("upgrade", &first[..1], &blind)
        .success()
        .logs("what would go with it is unknown");
    assert!(site.get("configmap/old").is_none());
    assert!(site.is_present(&widgets.named("db")) && site.is_present("persistentvolumeclaim/data"));
    site.run("upgrade", &first[..1], "applySet: shop")
        .success()
        .prints("/db pruned");
}

#[test]
fn an_account_that_cannot_list_claims_removes_workloads_and_their_pods_but_no_claim_of_theirs() {
    for (seen, leftovers) in [("", 1), (", pods, replicasets", 0)] {
        let site = Site::on(Cluster::with_workload_controllers());
        let get = |kind, format| {
            site.cluster
                .kubectl(&["get", kind, "-n", &site.namespace, "-o", format])
        };
        let rules = format!(
            "[{{apiGroups: ['', apps, batch], resources: [secrets, services, deployments, daemonsets, jobs{seen}], verbs: ['*']}}]"
        );
        let account = site.cluster.account_kubeconfig(&site.namespace, &rules);
        let blind = format!(
            "applySet: shop, force: true, kubeConfig: {}",
            json!(account)
        );
        let job = |image: &str| {
            let pod =
                format!("{{restartPolicy: Never, containers: [{{name: a, image: {image}}}]}}");
            object(
                "batch/v1/Job",
                "once",
                &format!("spec: {{template: {{spec: {pod}}}}}"),
            )
        };
        let mut agent = changed(deployment("agent", "agent"), "kind: DaemonSet");
        agent["spec"].as_object_mut().unwrap().remove("replicas");
        let service = object("v1/Service", "web", "spec: {ports: [{port: 80}]}");
        let first = [deployment("web", "web"), agent, service, job("old")];
        site.run("install", &first, &blind).success();
        let owners = [
            "deployments.apps/web",
            "daemonsets.apps/agent",
            "service/web",
            "jobs.batch/once",
        ];
        for (index, owner) in owners.iter().enumerate() {
            create_for(&site, owner, claim(&format!("data-{index}")));
        }
        let images = || get("pods", "jsonpath={..image}");
        eventually("both pods exist", || images().split(' ').count() == 2);

        site.plan("upgrade", &[job("new")], &blind).success();
        assert_eq!(images().split(' ').count(), 2);
        site.run("upgrade", &[job("new")], &blind)
            .success()
            .prints("job.batch/once replaced");
        eventually("only the new Job has a pod", || images() == "new");
        assert!(owners[..3].iter().all(|owner| site.get(owner).is_none()));
        for index in 0..owners.len() {
            assert!(site.is_present(&format!("persistentvolumeclaim/data-{index}")));
        }
        let replica_sets = || get("replicasets", "name");
        eventually("what was seen is gone", || {
            replica_sets().lines().count() == leftovers
        });
    }
}

#[test]
fn what_was_just_applied_is_not_pruned_under_another_group() {
    let site = Site::new();
    let about = format!("{{kind: Pod, name: web, namespace: {}}}", site.namespace);
    let common = "reason: Started, type: Normal, action: Start, eventTime: '2026-01-01T00:00:00.000000Z', reportingInstance: a";
    let core = object(
        "v1/Event",
        "note",
        &format!("involvedObject: {about}, reportingComponent: a.test/b, {common}"),
    );
    let moved = object(
        "events.k8s.io/v1/Event",
        "note",
        &format!("regarding: {about}, reportingController: a.test/b, {common}"),
    );
    site.run("install", &[core], "applySet: shop").success();
    site.run("upgrade", &[moved], "applySet: shop")
        .success()
        .never_says("pruned");
    assert!(site.is_present("events/note"));
}

#[test]
fn a_selector_prunes_nothing_that_the_manifests_hold() {
    let site = Site::new();
    let part = |name: &str| {
        changed(
            config_map(name, ""),
            &format!("metadata: {{labels: {{part: {name}}}}}"),
        )
    };
    let objects = ["web", "db", "old"].map(part);
    site.run("install", &objects, "applySet: shop").success();
    site.run(
        "upgrade",
        &objects[..2],
        "applySet: shop, selector: part=web",
    )
    .success()
    .prints("configmap/old pruned");
    site.run(
        "upgrade",
        &objects[..2],
        "applySet: shop, selector: part=web",
    )
    .success()
    .never_says("pruned");
    assert!(site.is_present("configmap/db"));
}

#[test]
fn a_file_that_moved_into_an_unread_subfolder_is_not_pruned() {
    let site = Site::new();
    let step = |fields: &str| {
        site.mixin.step(
            "upgrade",
            format!("{{manifests: [app], applySet: shop, {fields}}}"),
        )
    };
    site.mixin
        .write("app/web.yaml", config_map("web", "").to_string());
    let file = site
        .mixin
        .write("app/db.yaml", config_map("db", "").to_string());
    step("").success();
    std::fs::remove_file(file).unwrap();
    site.mixin
        .write("app/data/db.yaml", config_map("db", "").to_string());

    step("")
        .failure()
        .logs("would be pruned, while the manifests in `app/data` are not read");
    step("recursive: true").success().prints("2 unchanged");
    step("recursive: false")
        .success()
        .prints("configmap/db pruned");
}

#[test]
fn a_renamed_service_gets_the_node_port_of_the_one_that_is_pruned() {
    let site = Site::new();
    let service = |name: &str, port: &Value| {
        object(
            "v1/Service",
            name,
            &format!("spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port}}}]}}"),
        )
    };
    let node_port = |name: &str| site.live(name)["spec"]["ports"][0]["nodePort"].clone();
    site.run("install", &[service("old", &Value::Null)], "applySet: shop")
        .success();
    let port = node_port("service/old");
    site.plan("upgrade", &[service("new", &port)], "applySet: shop")
        .success();
    site.run("upgrade", &[service("new", &port)], "applySet: shop")
        .success()
        .prints("service/old pruned");
    assert_eq!(node_port("service/new"), port);
}

#[test]
fn a_double_star_prunes_nothing_that_lies_deeper_than_it_reads() {
    let site = Site::new();
    let step = |fields: &str| {
        site.mixin.step(
            "upgrade",
            format!("{{manifests: ['app/**/*.yaml'], applySet: shop, {fields}}}"),
        )
    };
    site.mixin
        .write("app/web/web.yaml", config_map("web", "").to_string());
    let file = site
        .mixin
        .write("app/db/db.yaml", config_map("db", "").to_string());
    step("").success();
    std::fs::remove_file(file).unwrap();
    site.mixin
        .write("app/db/deep/db.yaml", config_map("db", "").to_string());

    step("")
        .failure()
        .logs("would be pruned, while the manifests in `app/db`");
    step("recursive: true").success().prints("2 unchanged");
}

#[test]
fn a_secrets_dropped_key_goes_when_the_method_changes_too() {
    let site = Site::new();
    let secret = |keys: &str| object("v1/Secret", "keys", &format!("stringData: {{{keys}}}"));
    site.run("install", &[secret("a: x, b: z")], "serverSide: true")
        .success();
    site.run("upgrade", &[secret("a: x")], "").success();
    assert_eq!(site.live("secret/keys")["data"], json!({"a": "eA=="}));
    site.run("upgrade", &[secret("a: x")], "")
        .success()
        .prints("1 unchanged");
}
