//! `selfManaged` with the real cluster-api-operator on both sides, and stand-in providers.

use super::*;
use crate::providers::fixture::{Management, Repository};
use crate::providers::operator::{installed, small, with_operator};
use std::time::Duration;

#[test]
fn a_cluster_whose_providers_the_operator_manages_moves_into_itself_and_out() {
    with_operator(small, |bootstrap| {
        let own = Management::with(Repository::empty());
        let _pod = OperatorPod::schedule_another(own.cluster.clone());
        let [old, new] = [&bootstrap.cluster, &own.cluster]
            .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &own.cluster.kubeconfig()));
        let mixin = &bootstrap.mixin;
        std::os::unix::fs::symlink(bootstrap.repository.path(""), mixin.path("repository"))
            .unwrap();
        Contract::V1Beta2.write_repository(mixin);
        mixin.write("cni.yaml", NETWORK);
        // The operator tells by a provider's Deployment that it is ready.
        for (label, kind) in [
            ("cluster-api", "core"),
            ("infrastructure-stand-in", "infrastructure"),
        ] {
            let file = format!("repository/{label}/v1.0.0/{kind}-components.yaml");
            let components = fs::read_to_string(mixin.path(&file)).unwrap();
            mixin.write(
                &file,
                format!(
                    "{components}---\n{}",
                    deployment(kind, "example.com/manager:v1")
                ),
            );
        }
        let run = |action, workers, more| {
            let running =
                mixin.spawn_step(action, step(workers, &format!("operator: true, {more}")));
            running.wait_at_most(Duration::from_secs(900)).success()
        };

        run("install", 1, "");
        assert_eq!(installed(&own), ["cluster-api v1.0.0", "stand-in v1.0.0"]);
        assert!(own.has(PROD, "clusters") && !bootstrap.has(PROD, "clusters"));
        run("upgrade", 2, "waitFor: ready");
        assert_eq!(new.machines("prod").len(), 3);
        run("uninstall", 2, "");
        assert_eq!((old.destroyed().len(), new.destroyed().len()), (3, 0));
        assert_eq!(installed(bootstrap), [""; 0]);
    });
}
