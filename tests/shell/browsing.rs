//! Reading the tree, from scripts.

use super::*;

#[test]
fn a_cluster_is_a_folder_whose_files_hold_no_secret() {
    let (desk, other) = (Desk::with_prod(), Desk::new());
    other.create_bare("theirs");
    let theirs = format!("theirs@{}", other.namespace);
    let machine = desk.stand_in.machines("prod")[0]["metadata"]["name"].take();
    let mark = desk.management.mark();
    desk.run(
        "ls /; version; ls; ls prod; cd prod/objects; pwd; ls; ls Machine; cat ../status ../plan",
    )
    .success()
    .prints("stand-in\nstand-in v1.0.0\n")
    .prints(&format!("\n{theirs}\n"))
    .prints("objects\nplan\nspec\nstatus\n/stand-in/prod/objects\n")
    .prints("\nStandInMachineTemplate\n")
    .prints(&format!("{}.yaml\n", machine.as_str().unwrap()))
    .prints("└─MachineDeployment/prod-md-0")
    .prints("1/1 ready, v1.33.1")
    .prints("there is no draft");
    desk.run("cd prod; cat spec objects/Secret/prod-credentials.yaml objects/Secret/prod-kubeconfig.yaml")
        .success()
        .prints("PASSWORD: \"***\"")
        .prints("password: \"***\"")
        .prints("value: \"***\"")
        .never_says(PASSWORD);
    assert_eq!(mark.writes_in(&desk.namespace), []);
}

#[test]
fn a_spec_pasted_into_a_step_changes_nothing() {
    let desk = Desk::new();
    // Only its place in a Secret tells that this one is secret.
    let template = Contract::V1Beta2.template().replace("PASSWORD", "LOGIN");
    desk.mixin.write(
        "repository/infrastructure-stand-in/v1.0.0/cluster-template-login.yaml",
        template,
    );
    let entry = PROD
        .replace("PASSWORD", "LOGIN")
        .replace("prod,", "prod, flavor: login,");
    desk.step("install", &format!("clusters: [{entry}], waitFor: ready"))
        .success();
    let spec = desk
        .run("cat prod/spec")
        .success()
        .never_says(PASSWORD)
        .stdout;
    let expected = json!({
        "name": "prod", "namespace": desk.namespace, "provider": "infrastructure-stand-in", "flavor": "login",
        "kubernetesVersion": "v1.33.1", "controlPlaneMachineCount": 1, "workerMachineCount": 1,
        "variables": {"LOGIN": "***", "REGION": "north"},
    });
    assert_eq!(yaml(&spec), expected);

    let mark = desk.management.mark();
    let step = format!(
        "repository: repository\nclusters:\n- {}",
        spec.replace('\n', "\n  ")
    );
    desk.mixin.step("upgrade", &step).success();
    desk.mixin
        .step("install", step.replace("name: prod", "name: copy"))
        .failure()
        .logs("`LOGIN` is `***`, but no value is stored");
    assert_eq!(mark.writes_in(&desk.namespace), []);
}

#[test]
fn a_script_stops_at_its_first_error_however_its_file_was_saved() {
    let desk = Desk::new();
    let script = "# é\r\ncd stand-in\r\npwd\r\ncd nowhere\r\nversion\r\n";
    let utf16 = Vec::from_iter(
        format!("\u{feff}{script}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    for input in [format!("\u{feff}{script}").into_bytes(), utf16] {
        let outcome = desk.mixin.run(&["shell"], input).exits_with(1);
        assert_eq!(
            outcome
                .logs("line 4: there is no `nowhere` in `/stand-in`")
                .stdout,
            "/stand-in\n"
        );
    }
    desk.run("config ../../etc/x")
        .failure()
        .logs("there is no `etc`");
    desk.run("config Bad_Name")
        .failure()
        .logs("not a valid cluster name");
}

#[test]
fn with_no_cluster_it_starts_and_offers_init() {
    let mixin = Mixin::offline();
    let help = mixin.run(&["shell", "-c", "help; version; exit; ls"], "");
    help.success()
        .prints("init")
        .prints("kubernetes v")
        .never_says("config ");
    mixin
        .run(&["shell", "-c", "ls"], "")
        .failure()
        .logs("cannot reach")
        .logs("`init --providers=NAME`");
    let empty = mixin.write("empty", "");
    let outcome = mixin.kubeconfig(empty).run(&["shell", "-c", "ls"], "");
    outcome
        .failure()
        .logs("no kubeconfig names a cluster")
        .logs("`init --providers=NAME`");
}

#[test]
fn an_account_of_one_namespace_sees_its_clusters() {
    let desk = Desk::with_prod();
    let rules = "[{apiGroups: [cluster.x-k8s.io, controlplane.cluster.x-k8s.io], resources: ['*'], verbs: [get, list]}]";
    let account =
        Mixin::offline().kubeconfig(desk.management.account_kubeconfig(&desk.namespace, rules));
    account
        .run(&["shell", "-c", "ls; ls other; cat other/prod/status"], "")
        .success()
        .prints("other\nprod\n")
        .prints("1/1 ready, v1.33.1");
}
