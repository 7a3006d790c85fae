//! Runs one subject again and again, each time under a fault, and checks what must hold afterwards.

use super::SECRET;
use super::saboteur::{Kind, Saboteur};
use crate::pivot::stage::KUBECONFIG;
use crate::support::*;
use base64::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A restart costs as much as ten other runs, so it is left out of all but one in this many of its turns.
const TURNS_PER_RESTART: usize = 4;
const TENDING_PAUSE: Duration = Duration::from_millis(40);

/// One round's step, ready to run.
pub struct Trial<'a> {
    pub mixin: Mixin,
    pub action: &'static str,
    pub step: String,
    /// Those whose API server may be restarted.
    pub clusters: Vec<&'a Cluster>,
    /// What the last run has left, without what differs from round to round.
    pub state: Box<dyn Fn(&Outcome) -> Value + 'a>,
    /// Does a controller's work while a run is under way. It is never called during a restart.
    pub tend: Box<dyn Fn() + 'a>,
    /// A value that the step makes up. Once it exists it must not change, and no run may show it.
    pub generated: Box<dyn Fn() -> Option<String> + 'a>,
}

impl<'a> Trial<'a> {
    pub fn new(
        mixin: Mixin,
        step: String,
        clusters: Vec<&'a Cluster>,
        state: impl Fn(&Outcome) -> Value + 'a,
    ) -> Self {
        Self {
            mixin,
            action: "upgrade",
            step,
            clusters,
            state: Box::new(state),
            tend: Box::new(|| {}),
            generated: Box::new(|| None),
        }
    }

    fn spawn(&self) -> Running {
        self.mixin.spawn_step(self.action, &self.step)
    }

    fn run(&self) -> Outcome {
        finish(self.spawn(), &self.tend)
    }
}

pub fn finish(mut run: Running, tend: impl Fn()) -> Outcome {
    tend_until(&mut run, tend, || false);
    run.wait()
}

/// Also returns when the run has ended.
fn tend_until(run: &mut Running, tend: impl Fn(), is_due: impl Fn() -> bool) {
    let (started, mut tended) = (Instant::now(), Instant::now());
    while !is_due() && run.is_running() {
        assert!(
            started.elapsed() < PATIENCE,
            "a run does not end:\n{}",
            run.printed()
        );
        if tended.elapsed() > TENDING_PAUSE {
            tend();
            tended = Instant::now();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// By default, each kind of fault strikes once. Gives the state that every run has reached.
pub fn campaign<'a>(
    subject: &str,
    kinds: &[Kind],
    prepare: impl Fn(usize, &Saboteur) -> Trial<'a>,
) -> Value {
    let seed = setting("TEST_FAULT_SEED").unwrap_or(1);
    let mut random = fastrand::Rng::with_seed(seed as u64);
    // The first round installs; the second is like all later ones.
    let [_, (expected, requests)] = [0, 1].map(|round| {
        let saboteur = Saboteur::new(None, 0);
        let trial = prepare(round, &saboteur);
        let state = (trial.state)(&trial.run().success());
        saboteur.close();
        (state, saboteur.requests())
    });
    let mut counts: BTreeMap<Kind, [usize; 2]> = BTreeMap::new();
    let turns = (0..).flat_map(|turn: usize| {
        let is_due =
            move |kind: &Kind| *kind != Kind::Restart || turn.is_multiple_of(TURNS_PER_RESTART);
        kinds.iter().copied().filter(is_due)
    });
    let (runs, started) = (
        setting("TEST_FAULT_RUNS").unwrap_or(kinds.len()),
        Instant::now(),
    );
    for (run, kind) in turns.take(runs).enumerate() {
        let point = random.usize(..requests);
        let burst = if kind == Kind::Stalled {
            1
        } else {
            random.usize(1..=4)
        };
        let moment =
            format!("{subject}, seed {seed}, run {run}: {kind:?} at request {point} of {requests}");
        let saboteur = Saboteur::new(Some((kind, point..point + burst)), random.usize(..1000));
        let trial = prepare(run + 2, &saboteur);
        let Some(mut outcomes) = strike(&trial, kind, || saboteur.requests() > point, &mut random)
        else {
            continue;
        };
        let tally = counts.entry(kind).or_default();
        tally[0] += 1;
        tally[1] += usize::from(outcomes.iter().all(|outcome| outcome.code == Some(0)));

        saboteur.relent();
        let made_early = (trial.generated)();
        let last = trial.run();
        assert_eq!(last.code, Some(0), "{moment}\n{outcomes:?}\nthen {last}");
        assert_eq!(
            (trial.state)(&last),
            expected,
            "{moment}\n{outcomes:?}\nthen {last}"
        );
        outcomes.push(last);
        let made = (trial.generated)();
        assert!(made_early.is_none() || made_early == made, "{moment}");
        for secret in [SECRET, KUBECONFIG].into_iter().chain(made.as_deref()) {
            for outcome in &outcomes {
                outcome
                    .never_says(secret)
                    .never_says(&BASE64_STANDARD.encode(secret))
                    .never_says("panicked");
            }
        }
        let sockets = format!("{}/**/*.sock", trial.mixin.folder("tmp").display());
        let is_clean =
            || trial.mixin.processes().is_empty() && glob::glob(&sockets).unwrap().count() == 0;
        eventually(
            &format!("no process and no socket is left ({moment})"),
            is_clean,
        );
        saboteur.close();
    }
    assert!(!counts.is_empty());
    let counts: Vec<String> = counts
        .iter()
        .map(|(kind, [runs, unharmed])| format!("{kind:?} {runs} ({unharmed})"))
        .collect();
    eprintln!(
        "faults, {subject}: {:.1}s a run; runs (of which succeeded at once): {}",
        started.elapsed().as_secs_f64() / runs as f64,
        counts.join(", ")
    );
    expected
}

/// The runs that the fault struck. `None` where this machine cannot bring it about.
fn strike(
    trial: &Trial,
    kind: Kind,
    is_due: impl Fn() -> bool,
    random: &mut fastrand::Rng,
) -> Option<Vec<Outcome>> {
    if let Kind::FullCache | Kind::ReadOnlyCache = kind {
        return with_cache_mounted(
            trial,
            if kind == Kind::FullCache {
                "size=64k"
            } else {
                "ro"
            },
        )
        .map(|outcome| vec![outcome]);
    }
    let mut runs = vec![trial.spawn()];
    tend_until(&mut runs[0], &trial.tend, || {
        kind == Kind::Twice || is_due()
    });
    std::thread::sleep(Duration::from_millis(
        random.u64(..if kind == Kind::Twice { 200 } else { 10 }),
    ));
    match kind {
        Kind::Sigterm => runs[0].signal(Signal::TERM),
        Kind::Sigkill => runs[0].signal(Signal::KILL),
        Kind::Restart => random.choice(&trial.clusters)?.restart_api_server(),
        Kind::Twice => runs.push(trial.spawn()),
        _ => {}
    }
    Some(
        runs.into_iter()
            .map(|run| finish(run, &trial.tend))
            .collect(),
    )
}

fn with_cache_mounted(trial: &Trial, options: &str) -> Option<Outcome> {
    let run = |then: &str| {
        let script = format!(
            r#"/bin/mount -t tmpfs -o {options} tmpfs "$KUBERNETES_MIXIN_CACHE" && exec {then}"#
        );
        let mut command = trial.mixin.command("/usr/bin/unshare");
        command.args([
            "-rm",
            "/bin/sh",
            "-c",
            &script,
            env!("CARGO_BIN_EXE_kubernetes"),
        ]);
        Running::start(&mut command, payload("upgrade", &[&trial.step])).wait()
    };
    if run("/bin/true").code != Some(0) {
        skipped("no mount namespace can be made, so the cache is never full or read-only");
        return None;
    }
    Some(run(r#""$0" upgrade"#))
}
