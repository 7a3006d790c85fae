//! From `init` to `rm` at a terminal, with the real Cluster API managers and the in-memory provider.

use super::terminal::*;
use super::*;
use crate::providers::fixture::Management;
use crate::providers::real;
use std::os::unix::fs::symlink;

#[test]
fn a_newcomer_installs_providers_then_creates_scales_and_removes_a_cluster() {
    in_private_network(|| _ = dialogue());
}

fn dialogue() -> Option<()> {
    let data = shared_data()?;
    let mut it = Management::with(real::repository(&data));
    for label in ["infrastructure-vsphere", "infrastructure-docker"] {
        symlink(
            data.join("providers").join(label),
            it.repository.path(label),
        )
        .unwrap();
    }
    let _controllers = Controllers::start(&it.cluster, &Manager::PROVIDERS)?;
    InMemoryCluster::apply_class(&it.cluster, "default")?;
    let mixin = std::mem::replace(&mut it.mixin, Mixin::offline())
        .env("AWS_B64ENCODED_CREDENTIALS", "c2VjcmV0")
        .env("VSPHERE_USERNAME", "someone")
        .env("VSPHERE_PASSWORD", PASSWORD)
        .env("EDITOR", "editor");
    // It takes its changes from the terminal, as any editor does.
    mixin.script(
        "editor",
        r#"cat "$1"; printf 'edit: '; read -r edit; sed -i "$edit" "$1""#,
    );
    let machines = || {
        it.cluster
            .list("machines.cluster.x-k8s.io", "default")
            .len()
    };

    let mut terminal = Terminal::open(
        &mixin,
        &format!("shell --repository {}", it.repository.path("").display()),
    );
    terminal.prompt();
    terminal.run("init --providers=aws,vsphere");
    assert_shows(&terminal.run("ls"), "aws  docker  vsphere\n");
    terminal.run("cd aws");
    assert_shows(&terminal.run("version"), "aws v2.11.1");
    let starter = terminal.enter("config trial").expect("edit: ");
    assert_shows(&starter, "# flavor: eks\n");
    assert_shows(&starter, "\n  AWS_REGION:\n");
    assert_shows(&terminal.run(""), "the variable `AWS_REGION` has no value");
    terminal.run("discard trial; cd ../docker");

    terminal
        .enter("config test --flavor in-memory")
        .expect("edit: ");
    assert_shows(&terminal.run(""), "has a draft");
    terminal.enter("save").expect("[y/N] ");
    assert_shows(&terminal.run("y"), "saved");
    assert_shows(&terminal.run("ls"), "test");
    let await_machines = |terminal: &mut Terminal, count: usize| {
        eventually("the status shows all machines ready", || {
            let status = terminal.run("cat test/status");
            let is_ready = |line: &&str| line.contains("─Machine/") && line.contains("  ready");
            status.lines().filter(is_ready).count() == count
        });
        assert_eq!(machines(), count);
    };
    await_machines(&mut terminal, 2);
    assert_shows(&terminal.run("ls test/objects"), "KubeadmControlPlane");

    assert_shows(
        &terminal.enter("config test").expect("edit: "),
        "flavor: in-memory",
    );
    terminal.run(&set_workers(2));
    terminal.enter("save").expect("[y/N] ");
    assert_shows(&terminal.run("y"), "saved");
    await_machines(&mut terminal, 3);

    terminal.enter("rm test").expect("Type its name again: ");
    terminal.run("test");
    assert_eq!(
        (
            machines(),
            it.cluster
                .list("clusters.cluster.x-k8s.io", "default")
                .len()
        ),
        (0, 0)
    );
    assert!(!terminal.run("ls").contains("test\n"));
    assert_eq!(terminal.enter("exit").exit_code(), Some(0));
    assert!(!terminal.text().contains(PASSWORD));

    Some(())
}
