//! Runs one subject again and again, each time under a fault, and checks what must hold afterwards.

use super::SECRET;
use super::saboteur::{Kind, Saboteur};
use crate::pivot::stage::KUBECONFIG;
use crate::support::*;
use base64::prelude::*;
use serde_json::Value;
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

/// One round's step, ready to run.
pub struct Trial<'a> {
    pub mixin: Mixin,
    pub step: String,
    /// Those whose API server may be restarted.
    pub clusters: Vec<&'a Cluster>,
    /// What the last run has left, without what differs from round to round.
    pub state: Box<dyn Fn(&Outcome) -> Value + 'a>,
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

/// By default, each kind of fault strikes once.
pub fn campaign<'a>(
    subject: &str,
    kinds: &[Kind],
    prepare: impl Fn(usize, &Saboteur) -> Trial<'a>,
) {
    let seed = setting("TEST_FAULT_SEED").unwrap_or(1);
    let mut random = fastrand::Rng::with_seed(seed as u64);
    // The first round installs; the second is like all later ones.
    let [_, (expected, requests)] = [0, 1].map(|round| {
        let saboteur = Saboteur::new(None, 0);
        let trial = prepare(round, &saboteur);
        let state = (trial.state)(&trial.mixin.step("upgrade", &trial.step).success());
        saboteur.close();
        (state, saboteur.requests())
    });
    let mut counts: BTreeMap<Kind, [usize; 2]> = BTreeMap::new();
    for run in 0..setting("TEST_FAULT_RUNS").unwrap_or(kinds.len()) {
        let (kind, point) = (kinds[run % kinds.len()], random.usize(..requests));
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
        let last = trial.mixin.step("upgrade", &trial.step);
        assert_eq!(last.code, Some(0), "{moment}\n{outcomes:?}\nthen {last}");
        assert_eq!(
            (trial.state)(&last),
            expected,
            "{moment}\n{outcomes:?}\nthen {last}"
        );
        outcomes.push(last);
        for (outcome, secret) in outcomes
            .iter()
            .flat_map(|outcome| [(outcome, SECRET), (outcome, KUBECONFIG)])
        {
            outcome
                .never_says(secret)
                .never_says(&BASE64_STANDARD.encode(secret))
                .never_says("panicked");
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
    let line = format!(
        "faults, {subject}: runs (of which succeeded at once): {}\n",
        counts.join(", ")
    );
    // The test runner hides what `eprintln!` prints in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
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
    let mut runs = vec![trial.mixin.spawn_step("upgrade", &trial.step)];
    while !is_due() && runs[0].is_running() && kind != Kind::Twice {
        std::thread::sleep(Duration::from_millis(1));
    }
    std::thread::sleep(Duration::from_millis(
        random.u64(..if kind == Kind::Twice { 200 } else { 10 }),
    ));
    match kind {
        Kind::Sigterm => runs[0].signal(Signal::TERM),
        Kind::Sigkill => runs[0].signal(Signal::KILL),
        Kind::Restart => random.choice(&trial.clusters)?.restart_api_server(),
        Kind::Twice => runs.push(trial.mixin.spawn_step("upgrade", &trial.step)),
        _ => {}
    }
    Some(runs.into_iter().map(Running::wait).collect())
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
