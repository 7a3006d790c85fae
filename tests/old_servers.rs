//! The main flows, once more against an old API server and its kubectl.

use crate::support::*;
use std::process::Command;
use std::time::Duration;

const MAIN_FLOWS: [&str; 12] = [
    "applying::an_unchanged_step_writes_nothing_in_either_mode",
    "applying::server_side_takes_over_from_client_side_and_gives_back",
    "applying::uninstall_can_be_repeated_also_when_the_kind_is_gone",
    "clusters::creating::a_cluster_becomes_ready_and_its_kubeconfig_serves_the_next_step",
    "outputs::a_secret_is_decoded_on_request_and_never_shown",
    "pivot::moving::a_namespace_arrives_as_it_was_and_leaves_only_records",
    "planning::a_plan_writes_nothing_comes_true_and_leaves_nothing_to_plan",
    "providers::removing::a_name_is_enough_to_remove_all_but_crds_and_the_namespace",
    "providers::upgrading::an_upgrade_keeps_variables_and_removes_what_the_new_version_drops",
    "pruning::a_set_removes_what_a_later_version_drops_but_keeps_what_holds_data",
    "readiness::ready_waits_for_every_object_by_watch_or_else_by_polling",
    "status::it_tells_missing_unready_changed_and_extra_objects_and_writes_nothing",
];

fn main_flows_pass_on(version: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "--test-threads=1"])
        .args(MAIN_FLOWS)
        .env("TEST_SERVER_VERSION", version);
    Running::start(&mut command, "")
        .wait_at_most(Duration::from_secs(1800))
        .success()
        .prints(&format!(" {} passed", MAIN_FLOWS.len()));
}

#[test]
fn the_main_flows_work_on_1_25() {
    main_flows_pass_on("1.25.3");
}

#[test]
#[ignore = "downloads another control plane"]
fn the_main_flows_work_on_1_21() {
    main_flows_pass_on("1.21.2");
}
