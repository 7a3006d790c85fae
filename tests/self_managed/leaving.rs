//! What stands in the way of a self-managed cluster's moves, with a bootstrap cluster that stays.

use super::estate::{Estate, Staff};
use super::*;

const CLASS: &str = "clusterclasses.cluster.x-k8s.io/small";

struct Sides {
    _controllers: [StandIn; 2],
    bootstrap: Arc<Cluster>,
    own: Arc<Cluster>,
    mixin: Mixin,
}

fn sides() -> Sides {
    let (bootstrap, own) = (Arc::new(Cluster::start()), Arc::new(Cluster::start()));
    Sides {
        _controllers: [&bootstrap, &own]
            .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &own.kubeconfig())),
        mixin: with_files(Mixin::on(&bootstrap)),
        bootstrap,
        own,
    }
}

#[test]
fn a_kill_before_the_moves_record_is_finished_without_the_kubeconfig() {
    let Sides {
        bootstrap,
        own,
        mixin,
        ..
    } = &sides();
    let is_record = |request: &Request| {
        request.method != "GET" && String::from_utf8_lossy(&request.body).contains("prod.moved")
    };
    let proxy = FaultProxy::start(bootstrap, move |request| match is_record(request) {
        true => Fault::Stall,
        false => Fault::Pass,
    });
    // Another container, whose files go with it.
    let killed = with_files(Mixin::on(bootstrap)).kubeconfig(proxy.kubeconfig());
    let mut run = killed.spawn_step("install", step(1, ""));
    run.wait_until_it_says("stage: move `prod` into itself");
    let lock = || bootstrap.get("configmap/porter-move-in-progress", "clusters");
    eventually("the move has its lock", || lock().is_some());
    run.signal(Signal::KILL);
    run.wait();
    assert!(bootstrap.get("secret/prod.moved", "clusters").is_none());

    mixin.step("install", step(1, "")).success();
    assert!(lock().is_none() && bootstrap.get(PROD, "clusters").is_none());
    assert_ne!(own.get(PROD, "clusters").unwrap()["spec"]["paused"], true);
    assert_eq!(
        fs::read(mixin.path("prod.conf")).unwrap(),
        fs::read(own.kubeconfig()).unwrap()
    );
}

#[test]
fn a_paused_cluster_is_refused_before_it_leaves() {
    let Sides {
        bootstrap,
        own,
        mixin,
        ..
    } = &sides();
    mixin.step("install", step(1, "")).success();
    let change = |patch| own.patch(&own.path(PROD, "clusters"), &patch).success();
    for patch in [
        |on: bool| json!({"spec": {"paused": on}}),
        |on: bool| json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": on.then_some("")}}}),
    ] {
        change(patch(true));
        let mark = bootstrap.mark();
        let outcome = mixin.step("uninstall", step(1, "")).failure();
        outcome.logs("is paused").never_says("stage:");
        assert_eq!(mark.writes(), []);
        change(patch(false));
    }
    mixin.step("uninstall", step(1, "")).success();
}

/// A live ClusterClass as a manifest, with one more variable.
fn changed(class: Value) -> Value {
    let mut spec = class["spec"].clone();
    let schema = json!({"openAPIV3Schema": {"type": "string"}});
    let mut variables = spec["variables"].as_array().cloned().unwrap_or_default();
    variables.push(json!({"name": "zone", "required": false, "schema": schema}));
    spec["variables"] = variables.into();
    json!({
        "apiVersion": class["apiVersion"], "kind": class["kind"],
        "metadata": {"name": class["metadata"]["name"]}, "spec": spec,
    })
}

#[test]
fn a_class_that_an_upgrade_has_changed_replaces_the_bootstrap_clusters_if_nothing_may_use_that() {
    let Sides {
        bootstrap,
        own,
        mixin,
        ..
    } = &sides();
    let of_class = |more| step(1, more).replace("name: prod,", "name: prod, flavor: topology,");
    mixin.step("install", of_class("")).success();

    let class = changed(own.get(CLASS, "clusters").unwrap());
    let setting = object("v1/ConfigMap", "setting", "");
    mixin.write("class.yaml", format!("{class}\n---\n{setting}"));
    let later = of_class("manifests: [class.yaml]");
    mixin.step("upgrade", &later).success();

    bootstrap.create(&object(
        "v1/ConfigMap",
        "setting",
        "metadata: {namespace: clusters}",
    ));
    let other = "metadata: {namespace: default}";
    bootstrap.create(&object("cluster.x-k8s.io/v1beta2/Cluster", "other", other));
    mixin
        .step("uninstall", &later)
        .failure()
        .logs("small in clusters differs there");
    assert!(bootstrap.get(CLASS, "clusters").is_some() && own.get(PROD, "clusters").is_some());
    let other = bootstrap.path(&format!("{CLUSTERS}/other"), "default");
    bootstrap.delete(&other).success();

    let planned = plan(mixin, "uninstall", &later).success();
    let mark = bootstrap.mark();
    let uninstalled = mixin.step("uninstall", &later).success();
    assert_eq!(stages_in(&planned), stages_in(&uninstalled));
    let mut deletions = Vec::from_iter(mark.writes().iter().map(ToString::to_string));
    deletions.retain(|it| it.starts_with("delete "));
    assert_eq!(deletions[0], "delete clusterclasses/small");
    let place = |name| deletions.iter().position(|it| it == name).unwrap();
    assert!(place("delete clusters/prod") < place("delete configmaps/setting"));
    for side in [bootstrap, own] {
        assert!(side.get(PROD, "clusters").is_none());
    }
}

#[test]
fn making_way_for_a_class_spares_what_its_set_keeps_and_is_finished_once_the_class_has_gone() {
    let Sides {
        bootstrap,
        own,
        mixin,
        ..
    } = &sides();
    let step = step(
        1,
        "manifests: [class.yaml], applySet: prod, createNamespace: true",
    )
    .replace("name: prod,", "name: prod, flavor: topology,")
    .replace("{REGION: north}", "{REGION: north, POD_CIDR: 10.0.0.0/8}");
    let template =
        mixin.path("repository/infrastructure-stand-in/v1.0.0/cluster-template-topology.yaml");
    let uses_it = "  name: ${CLUSTER_NAME}\n  annotations: {pods: '${POD_CIDR}'}";
    let text = fs::read_to_string(&template).unwrap();
    fs::write(template, text.replace("  name: ${CLUSTER_NAME}", uses_it)).unwrap();
    let write = |size: &str| {
        let kind = "infrastructure.cluster.x-k8s.io/v1beta2/StandInMachineTemplate";
        let machines = object(kind, "small", &format!("spec: {{size: {size}}}"));
        let keep = "metadata: {annotations: {helm.sh/resource-policy: keep}}, spec: {size: any}";
        let reference = json!({"apiVersion": machines["apiVersion"], "kind": machines["kind"], "name": "small"});
        let spec = format!(
            "spec: {{controlPlane: {{machineInfrastructure: {{templateRef: {reference}}}}}}}"
        );
        let objects = [
            object("cluster.x-k8s.io/v1beta2/ClusterClass", "small", &spec),
            machines,
            object(kind, "spare", keep),
            object("v1/ConfigMap", "script", "data: {run: 'echo ${pod_cidr}'}"),
        ];
        mixin.write(
            "class.yaml",
            objects.map(|it| format!("---\n{it}\n")).concat(),
        );
    };
    write("small");
    mixin.step("install", &step).success();
    write("large");
    let forced = step.replace("applySet:", "force: true, applySet:");
    mixin.step("upgrade", forced).success();

    // As a run leaves it that is killed between the class and its template.
    bootstrap
        .delete(&bootstrap.path(CLASS, "clusters"))
        .success();
    mixin
        .step("uninstall", &step)
        .success()
        .never_says("POD_CIDR");
    let templates = bootstrap.list(
        "standinmachinetemplates.infrastructure.cluster.x-k8s.io",
        "clusters",
    );
    assert_eq!(
        Vec::from_iter(templates.iter().map(|it| &it["metadata"]["name"])),
        ["spare"]
    );
    assert!(
        own.get(PROD, "clusters").is_none()
            && bootstrap.get("configmap/script", "clusters").is_none()
    );
}

/// There, the class takes its templates along, and webhooks judge each write.
#[test]
#[ignore = "runs two control planes and the managers of each"]
fn a_changed_class_replaces_the_bootstrap_clusters_under_the_real_managers() {
    in_private_network(|| {
        let Some(estate) = Estate::start(Staff::RealManagers) else {
            return;
        };
        let run = |action, steps: &[&str]| {
            let running = estate.mixin.spawn(&[action], payload(action, steps));
            running.wait_at_most(PATIENCE).success()
        };
        run(
            "install",
            &[IN_MEMORY, "{description: Keep it, local: true}"],
        );
        let name = "clusterclasses.cluster.x-k8s.io/in-memory";
        let class = changed(estate.own.get(name, "clusters").unwrap());
        estate.mixin.write("class.yaml", class.to_string());
        let later = format!("{IN_MEMORY}    manifests: [class.yaml]");
        run("upgrade", &[&later]);
        run("uninstall", &[&later]).logs("stage: remove the step's ClusterClasses");

        let host = estate.docker.host();
        assert!(host.node.is_none() && host.lost.is_empty());
        assert_eq!(estate.own.list(MACHINES, ""), [Value::Null; 0]);
        assert_eq!(estate.seen.lock().unwrap().machines.len(), 2);
    });
}
