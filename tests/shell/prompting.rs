//! The prompt, on a real terminal.

use super::terminal::*;
use super::*;
use std::sync::atomic::{AtomicBool, Ordering};

const SHELL: &str = "shell --repository=repository";

#[test]
fn tab_completes_and_the_history_keeps_only_what_worked() {
    let desk = Desk::new();
    let mut terminal = Terminal::open(&desk.mixin, SHELL);
    assert_shows(&terminal.prompt(), "test:/> ");
    terminal.press("ini\t").expect("init ");
    terminal.press("--pro\t").expect("viders=");
    terminal.press("cluster-api,sta\t").expect("nd-in");
    terminal.press(CTRL_U).press("cd sta\t").expect("nd-in/");
    assert_shows(&terminal.run(""), "test:/stand-in> ");
    terminal.press("config new --flavor t\t").expect("opology");
    terminal.press(CTRL_C).expect("\n");
    terminal.prompt();
    assert_shows(&terminal.run(PASSWORD), "there is no command");
    assert_shows(&terminal.run(&format!("cat {PASSWORD}")), "there is no");
    assert_eq!(terminal.press(CTRL_D).exit_code(), Some(0));

    let mut later = Terminal::open(&desk.mixin, SHELL);
    later.prompt();
    later.press(UP).expect("cd stand-in/");
    let file = desk
        .mixin
        .folder("home")
        .join(".local/state/porter-kubernetes-shell/history-v1");
    assert!(!std::fs::read_to_string(file).unwrap().contains(PASSWORD));
}

#[test]
fn ctrl_c_stops_a_save_that_can_then_be_finished() {
    let desk = Desk::with_prod();
    let mut terminal = Terminal::open(&desk.editing(&set_workers(2)).mixin, SHELL);
    terminal.prompt();
    terminal.run("cd stand-in/prod; config");
    terminal.enter("save").expect("[y/N] ");
    assert_shows(&terminal.run("n"), "nothing was changed");
    assert_eq!(desk.workers(), 1);

    terminal.enter("save --overwrite").expect("[y/N] ");
    desk.scale(3);
    assert_shows(&terminal.run("y"), "changed after the plan was shown");
    assert_eq!(desk.workers(), 3);
    desk.scale(1);

    let held = desk.stand_in.hold();
    terminal.enter("save --yes --wait").expect("waiting for");
    assert_shows(&terminal.press(CTRL_C).prompt(), "interrupted");
    drop(held);
    assert_shows(&terminal.run("save --yes"), "saved");
    assert_eq!(desk.workers(), 2);

    terminal.enter("rm .").expect("Type its name again: ");
    assert_shows(&terminal.run("y"), "nothing was changed");
    assert_eq!(desk.workers(), 2);
}

#[test]
fn lists_follow_watches_and_a_lost_connection_is_taken_up_again() {
    let desk = Desk::new();
    let is_down = Arc::new(AtomicBool::new(false));
    let cut = is_down.clone();
    let proxy = FaultProxy::start(&desk.management, move |_| {
        if cut.load(Ordering::SeqCst) {
            Fault::CutBefore
        } else {
            Fault::Pass
        }
    });
    let mixin = Mixin::offline()
        .kubeconfig(proxy.kubeconfig_with_token(&desk.management.token(), &desk.namespace))
        .env("EDITOR", "editor");
    mixin.script(
        "editor",
        r#"printf 'edit: '; read -r line; echo "$line" >> "$1""#,
    );
    desk.create_bare("first");
    let mut terminal = Terminal::open(&mixin, "shell");
    terminal.prompt();
    assert_shows(&terminal.run("cd stand-in; ls"), "first");
    desk.create_bare("followed");
    eventually("the new cluster is listed", || {
        terminal.run("ls").contains("followed")
    });
    let is_list = |request: &&Request| request.path().ends_with("/clusters") && !request.is_watch();
    assert_eq!(proxy.requests().iter().filter(is_list).count(), 1);

    terminal.enter("config first").expect("edit: ");
    is_down.store(true, Ordering::SeqCst);
    for (id, command) in mixin.processes() {
        if command.contains(" proxy ") {
            let id = rustix::process::Pid::from_raw(id as i32).unwrap();
            rustix::process::kill_process(id, Signal::KILL).unwrap();
        }
    }
    terminal.run("# typed meanwhile");
    eventually("the loss is reported", || {
        terminal.run("ls").contains("cannot reach the cluster")
    });
    assert_shows(&terminal.text(), "the connection to the cluster was lost");
    desk.create_bare("missed");
    is_down.store(false, Ordering::SeqCst);
    let shown = terminal.run("ls");
    assert_shows(&shown, "connected again");
    assert_shows(&shown, "missed");
    assert_shows(&terminal.run("cat first/spec"), "# typed meanwhile");
}
