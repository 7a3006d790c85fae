//! Kills the install and the uninstall of a self-managed cluster at random points, and lets a rerun finish each.

use super::estate::{Estate, Staff};
use super::*;
use std::collections::BTreeMap;
use std::thread::sleep;

/// What a run says on reaching each of its parts, and about how many writes and Docker commands that part has.
type Parts = [(&'static str, u64)];

const INSTALL: &Parts = &[
    ("stage: create the local", 40),
    ("stage: the providers and `prod`", 120),
    ("stage: the `manifests`", 2),
    ("stage: the providers on `prod`", 100),
    ("stage: move `prod` into", 100),
    (" deleted\n", 100),
    ("as its own management cluster", 10),
    ("stage: delete the local", 4),
];
const UNINSTALL: &Parts = &[
    ("stage: create the local", 40),
    ("stage: the providers on the bootstrap", 100),
    ("stage: move `prod` out", 100),
    (" deleted\n", 100),
    ("stage: delete `prod`", 10),
    ("stage: delete the local", 4),
];

#[test]
fn a_rerun_finishes_what_a_kill_has_left() {
    campaign(Staff::StandIns, &step(1, ""));
}

#[test]
#[ignore = "runs three control planes and the managers of each"]
fn a_rerun_finishes_what_a_kill_has_left_under_the_real_managers() {
    in_private_network(|| campaign(Staff::RealManagers, IN_MEMORY));
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

struct Killer {
    random: fastrand::Rng,
    /// The stand-in providers have far fewer objects.
    shrink: u64,
    tally: BTreeMap<String, usize>,
}

fn campaign(staff: Staff, step: &str) {
    let seed = setting("TEST_PIVOT_SEED", 1);
    let mut killer = Killer {
        random: fastrand::Rng::with_seed(seed as u64),
        shrink: if staff == Staff::StandIns { 3 } else { 1 },
        tally: BTreeMap::new(),
    };
    while killer.tally.values().sum::<usize>() < setting("TEST_PIVOT_KILLS", 1) {
        let Some(estate) = Estate::start(staff) else {
            return;
        };
        killer.harass(&estate, "install", step, INSTALL);
        check_manages_itself(&estate, step);
        let kubeconfig = fs::read_to_string(estate.mixin.path("prod.conf")).unwrap();
        killer.harass(&estate, "uninstall", step, UNINSTALL);
        check_is_gone(&estate);
        check_is_known_to_be_gone(&estate, step, kubeconfig);
    }
    let kills: usize = killer.tally.values().sum();
    eprintln!("seed {seed}: {kills} kills: {:?}", killer.tally);
}

impl Killer {
    /// Each run but the first is the rerun of one that was killed. None may fail, and the last must finish.
    fn harass(&mut self, estate: &Estate, action: &str, step: &str, parts: &Parts) {
        let kills = setting("TEST_PIVOT_KILLS_PER_ACTION", 3);
        let mut points = Vec::from_iter((0..kills).map(|_| self.random.usize(..parts.len())));
        points.sort();
        let file = estate.mixin.path("prod.conf");
        let saved = fs::read(&file);
        for point in points {
            let mut run = estate.mixin.spawn_step(action, step);
            let part = self.await_moment(estate, &mut run, parts, point);
            run.signal(if self.random.bool() {
                Signal::KILL
            } else {
                Signal::TERM
            });
            let outcome = run.wait_at_most(PATIENCE);
            if outcome.signal.is_none() && outcome.code != Some(128 + 15) {
                outcome.success();
                return;
            }
            let moment = format!("{action} {part}: {}", parts[part].0.trim());
            eprintln!("killed: {moment}");
            *self.tally.entry(moment).or_default() += 1;
            // Porter saves no state of a container that is killed.
            match &saved {
                _ if self.random.bool() => {}
                Ok(content) => fs::write(&file, content).unwrap(),
                Err(_) if part < parts.len() - 1 => _ = fs::remove_file(&file),
                Err(_) => {}
            }
        }
        let last = estate.mixin.spawn_step(action, step);
        last.wait_at_most(PATIENCE).success();
    }

    /// Some way into the part `point`, or a later one that the run begins with. Gives the part that it has reached.
    fn await_moment(
        &mut self,
        estate: &Estate,
        run: &mut Running,
        parts: &Parts,
        point: usize,
    ) -> usize {
        let reached = |run: &Running| {
            let printed = run.printed();
            parts.iter().rposition(|(words, _)| printed.contains(words))
        };
        let pause = || sleep(Duration::from_millis(10));
        while reached(run) < Some(point) && run.is_running() {
            pause();
        }
        let part = reached(run).unwrap_or(point);
        let due = estate.activity() + self.random.u64(..=parts[part].1 / self.shrink);
        while estate.activity() < due && reached(run) == Some(part) && run.is_running() {
            pause();
        }
        sleep(Duration::from_millis(self.random.u64(..20)));
        reached(run).unwrap_or(point)
    }
}

fn check_manages_itself(estate: &Estate, step: &str) {
    let Estate {
        mixin, own, docker, ..
    } = estate;
    assert_ne!(own.get(PROD, "clusters").unwrap()["spec"]["paused"], true);
    assert!(own.get("configmap/cni", "kube-system").is_some());
    assert!(docker.host().node.is_none());
    let ready = match step.strip_suffix('}') {
        Some(open) => format!("{open} waitFor: ready}}"),
        None => format!("{step}    waitFor: ready"),
    };
    let calls = docker.host().calls.len();
    mixin
        .spawn_step("upgrade", ready)
        .wait_at_most(PATIENCE)
        .success();
    assert_eq!(
        (
            own.list(MACHINES, "clusters").len(),
            docker.host().calls.len()
        ),
        (2, calls)
    );

    let (file, aside) = (mixin.path("prod.conf"), mixin.path("aside"));
    fs::rename(&file, &aside).unwrap();
    mixin
        .step("install", step)
        .failure()
        .logs("manages itself, and its kubeconfig `prod.conf` is lost");
    fs::rename(aside, file).unwrap();
}

fn check_is_gone(estate: &Estate) {
    let (seen, host) = (estate.seen.lock().unwrap(), estate.docker.host());
    assert_eq!(seen.machines.len(), 2, "{:?}", seen.machines);
    assert!(!seen.was_active_twice);
    assert_eq!(host.lost, [""; 0]);
    assert!(host.node.is_none());
    let marks = Vec::from_iter(&host.volumes);
    assert!(
        matches!(marks[..], [only] if only.contains(".deleted.")),
        "{marks:?}"
    );
    for kind in [CLUSTERS, MACHINES] {
        assert_eq!(estate.own.list(kind, ""), [Value::Null; 0]);
    }
}

/// As when a later step of the uninstall is killed.
fn check_is_known_to_be_gone(estate: &Estate, step: &str, kubeconfig: String) {
    let mixin = &estate.mixin;
    mixin.write("prod.conf", format!("# of a namesake\n{kubeconfig}"));
    mixin
        .step("uninstall", step)
        .failure()
        .logs("cannot ask the cluster `prod`");
    mixin.write("prod.conf", kubeconfig);
    mixin
        .step("uninstall", step)
        .success()
        .logs("there is no cluster `prod`");
}
