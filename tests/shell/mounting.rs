//! A real mount, used with the system's own tools.

use super::terminal::assert_shows;
use super::*;
use std::path::Path;

const VIM: &str = "vim -Nu NONE -i NONE -es --cmd 'set backupskip= updatecount=1'";

/// Whether this machine lets the tests mount, judged without the mixin. If not, the test is skipped.
fn can_mount() -> bool {
    struct Empty;
    impl fuser::Filesystem for Empty {}
    let folder = tempfile::tempdir().unwrap();
    let mounted = fuser::spawn_mount(Empty, folder.path(), &Default::default());
    mounted
        .inspect_err(|error| skipped(&format!("this machine gives no FUSE mount: {error}")))
        .is_ok()
}

fn is_mounted(folder: &Path) -> bool {
    let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
    mounts.contains(&format!(" {} ", folder.display()))
}

/// Ends the mount in good order, also when a test fails.
struct Mount(Running);

impl Drop for Mount {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the mount\n{}", self.0.printed());
        }
        self.0.signal(Signal::TERM);
        eventually("the mount ends", || !self.0.is_running());
    }
}

impl Desk {
    fn mount(&self) -> Mount {
        let mut running = self
            .mixin
            .spawn(&["mount", "m", "--repository=repository"], "");
        running.wait_until_it_says("mounted on");
        Mount(running)
    }

    /// Runs a script for bash in the provider's folder of the mount. `$WORK` is a folder outside it.
    #[track_caller]
    fn bash(&self, script: &str) -> Outcome {
        let mut command = self.mixin.command("/bin/bash");
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("WORK", self.mixin.path(""));
        Running::start(
            command.args(["-ec", &format!("cd m/stand-in; {script}")]),
            "",
        )
        .wait()
    }
}

#[test]
fn the_usual_tools_read_the_tree_and_see_no_secret() {
    if !can_mount() {
        return;
    }
    let desk = Desk::with_prod();
    let _mount = desk.mount();
    let spec = desk.run("cat prod/spec").success().stdout;
    assert_eq!(desk.bash("cat prod/spec").success().stdout, spec);
    desk.bash("ls -l prod; stat -c '%A %s %n' prod/spec; find prod -name 'prod-md-0.yaml'; grep -r --include=status MachineDeployment prod")
        .success()
        .prints(&format!("-rw------- {} prod/spec", spec.len()))
        .prints("prod/objects/MachineDeployment/prod-md-0.yaml")
        .prints("prod/status:└─MachineDeployment/prod-md-0");
    desk.bash("cp -r prod $WORK/copy; diff $WORK/copy/spec prod/spec; diff -r $WORK/copy/objects/Secret prod/objects/Secret; grep -rh '' prod")
        .success()
        .prints("password: \"***\"")
        .never_says(PASSWORD)
        .never_says("b3BlbnNlc2FtZS00Mg");
    desk.scale(4);
    eventually("the file follows the cluster", || {
        desk.bash("cat prod/spec")
            .stdout
            .contains("workerMachineCount: 4")
    });
}

#[test]
fn every_way_of_saving_changes_the_draft_and_nothing_changes_the_cluster() {
    if !can_mount() {
        return;
    }
    let desk = Desk::with_prod();
    let (mut mount, mark) = (desk.mount(), desk.management.mark());
    let ways = [
        "sed -i EDIT spec",
        r#"text=$(sed EDIT spec); echo "$text" > spec"#,
        "sed EDIT spec > $WORK/new; cp $WORK/new spec",
        "sed EDIT spec > $WORK/new; mv $WORK/new spec",
        "sed EDIT spec > spec.tmp; mv spec.tmp spec",
    ];
    for (count, way) in (2..).zip(ways) {
        let way = way.replace("EDIT", &format!("'{}'", set_workers(count)));
        desk.bash(&format!("cd prod; {way}; ls -A; cat spec"))
            .success()
            .prints("objects\nplan\nspec\nstatus\nname: prod\n")
            .prints(&format!("workerMachineCount: {count}\n"));
    }
    desk.bash("echo '  SIZE: [' >> prod/spec; cat prod/plan")
        .success()
        .prints("error: /stand-in/prod/spec:");
    mount.0.wait_until_it_says("the draft is kept");
    desk.bash("sed -i '$d' prod/spec; : > prod/spec; cat prod/plan")
        .success()
        .prints("spec.replicas: 1 -> 6");
    mount.0.wait_until_it_says("was left empty");

    for refused in [
        "rm -r prod",
        "mv prod other",
        "rm prod/status",
        "echo x > prod/status",
        "rm prod/objects/Cluster/prod.yaml",
        "head -c 300000 /dev/zero > prod/spec",
    ] {
        desk.bash(refused).failure();
    }
    desk.bash("rm prod/spec; mv prod/spec prod/old; rm prod/old; mkdir fresh")
        .success();
    assert_eq!(mark.writes_in(&desk.namespace), []);
    desk.run("cat fresh/spec; save prod --yes")
        .success()
        .prints("  REGION:\n");
    assert_eq!(desk.workers(), 6);
}

#[test]
fn vim_saves_a_draft_that_knows_the_cluster_as_vim_read_it() {
    if !can_mount() {
        return;
    }
    if which::which("vim").is_err() {
        return skipped("there is no `vim`");
    }
    let desk = Desk::with_prod();
    let _mount = desk.mount();
    for (count, backup) in [(2, "no"), (3, "yes")] {
        let edit = set_workers(count);
        desk.bash(&format!(
            "{VIM} -c 'set backupcopy={backup}' -c '%{edit}' -c wq prod/spec; ls -A prod"
        ))
        .success()
        .prints("objects\nplan\nspec\nstatus\n")
        .never_says("spec~");
        desk.run("cat prod/spec")
            .success()
            .prints(&format!("workerMachineCount: {count}\n"));
    }
    desk.run("discard prod").success();
    let meanwhile = format!(
        "{} patch {WORKERS} --type=merge --patch-file=$WORK/patch; until grep -q 'Count: 5' prod/spec; do sleep 0.1; done",
        desk.mixin.folder("bin").join("kubectl").display()
    );
    desk.mixin.write("patch", "spec: {replicas: 5}");
    desk.mixin.write("meanwhile", meanwhile);
    let edit = set_workers(2);
    // Vim sees the new time of the file and asks first. This stands for the answer yes.
    let write = r#"call writefile(getline(1, "$"), "prod/spec")"#;
    desk.bash(&format!(r#"{VIM} -c '%{edit}' -c 'call system("sh $WORK/meanwhile")' -c '{write}' -c 'q!' prod/spec"#)).success();
    desk.run("save --yes")
        .failure()
        .logs("went from `1` to `5`");
}

#[test]
fn it_unmounts_at_its_end_and_clears_what_a_killed_one_left() {
    if !can_mount() {
        return;
    }
    let desk = Desk::new();
    let folder = desk.mixin.path("m");
    drop({
        let mut killed = desk.mount();
        killed.0.signal(Signal::KILL);
        killed
    });
    assert!(is_mounted(&folder));
    // Clearing takes the system's own programs.
    for program in ["fusermount3", "umount"] {
        if let Ok(path) = which::which(program) {
            std::os::unix::fs::symlink(path, desk.mixin.folder("bin").join(program)).unwrap();
        }
    }
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        let mut mount = desk.mount();
        desk.bash("ls").success();
        mount.0.signal(signal);
        eventually("the mount ends", || !mount.0.is_running());
        assert!(!is_mounted(&folder), "{}", mount.0.printed());
    }

    let mut terminal = terminal::Terminal::open(&desk.mixin, "shell --mount m");
    assert_shows(&terminal.prompt(), "mounted on");
    desk.bash("ls").success();
    assert_eq!(terminal.enter("exit").exit_code(), Some(0));
    assert!(!is_mounted(&folder));
}

#[test]
fn a_folder_with_files_is_not_hidden_and_the_shell_works_without_its_mount() {
    let desk = Desk::new();
    desk.mixin.write("m/notes", "mine");
    desk.mixin
        .run(&["mount", "m"], "")
        .failure()
        .logs("is not empty");
    desk.mixin
        .run(&["shell", "--mount=m", "-c", "ls"], "")
        .success()
        .logs("is not empty")
        .prints("stand-in");
}

#[test]
fn without_fuse_it_says_what_is_missing() {
    in_private_network(|| {
        let desk = Desk::new();
        let script = r#"/bin/mount -t tmpfs none /dev && : > /dev/null && "$0" shell --mount=m -c ls && exec "$0" mount m"#;
        let mut command = desk.mixin.command(which::which("unshare").unwrap());
        command.args([
            "--mount",
            "/bin/sh",
            "-c",
            script,
            env!("CARGO_BIN_EXE_kubernetes"),
        ]);
        Running::start(&mut command, "")
            .wait()
            .exits_with(1)
            .prints("stand-in")
            .logs("there is no `/dev/fuse`");
    });
}
