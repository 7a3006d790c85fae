//! What one step of a bundle run leaves for the next. Porter starts a process per step, so it goes to the cache,
//! under the run's `CNAB_REVISION`. With no revision it lasts as long as the process.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cache;
use crate::engine::{Mode, Planned};
use crate::error::Problem;
use crate::event;
use crate::object::Change;
use crate::os;
use crate::source::ActionName;

/// With the version of the format.
const FOLDER: &str = "runs-v1";
const KEPT_FOR: Duration = Duration::from_secs(24 * 60 * 60);

pub struct RunState {
    run: Option<String>,
    planned: RefCell<HashMap<String, Rc<Planned>>>,
    /// The step that uses each set.
    claims: RefCell<HashMap<String, String>>,
    local_steps: Cell<Option<usize>>,
}

impl RunState {
    pub fn new(action: &ActionName) -> Self {
        let revision = std::env::var("CNAB_REVISION")
            .ok()
            .filter(|revision| !revision.is_empty());
        let run = revision.map(|revision| format!("{revision} {action}"));
        Self {
            run,
            planned: RefCell::default(),
            claims: RefCell::default(),
            local_steps: Cell::default(),
        }
    }

    /// What earlier dry-run steps planned for this cluster. A real run knows nothing of it.
    pub fn planned(&self, cluster: &str, mode: Mode) -> Rc<Planned> {
        if matches!(mode, Mode::Execute | Mode::Inspect) {
            return Rc::default();
        }
        let stored = || {
            self.read("planned", cluster)
                .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        };
        let load = || Rc::new(Planned::from_json(&stored().unwrap_or_default()));
        Rc::clone(
            self.planned
                .borrow_mut()
                .entry(cluster.to_owned())
                .or_insert_with(load),
        )
    }

    /// What a real step has done holds over what an earlier dry run planned.
    pub fn forget_planned(&self, cluster: &str, done: &[Change]) {
        if self.planned(cluster, Mode::Preview).forget(done) {
            self.save_planned(cluster);
        }
    }

    pub fn save_planned(&self, cluster: &str) {
        self.write(
            "planned",
            cluster,
            self.planned(cluster, Mode::Preview)
                .to_json()
                .to_string()
                .as_bytes(),
        );
    }

    /// Fails when another step of this run has used the set.
    pub fn claim_set(&self, set: &str, step: &Value) -> Result<()> {
        let claimant = digest(&step.to_string());
        let earlier = self
            .claims
            .borrow_mut()
            .insert(set.into(), claimant.clone())
            .map(String::into_bytes);
        ensure!(
            earlier
                .or_else(|| self.read("set", set))
                .is_none_or(|earlier| earlier == claimant.as_bytes()),
            Problem::new(
                "an earlier step of this action has the same `applySet`, so each would remove the \
                 other's objects"
            )
            .hint("give each step its own set, or join them")
        );
        self.write("set", set, claimant.as_bytes());
        Ok(())
    }

    /// How many steps with `local` have begun.
    pub fn local_steps(&self) -> usize {
        let stored = || serde_json::from_slice(&self.read("local", "")?).ok();
        self.local_steps.get().or_else(stored).unwrap_or(0)
    }

    pub fn count_local_step(&self) {
        let count = self.local_steps() + 1;
        self.local_steps.set(Some(count));
        self.write("local", "", count.to_string().as_bytes());
    }

    fn path(&self, cache: &Path, kind: &str, key: &str) -> Option<PathBuf> {
        Some(cache.join(FOLDER).join(format!(
            "{kind}-{}",
            digest(&format!("{}\n{key}", self.run.as_ref()?))
        )))
    }

    /// The overflow comes first: it was written because the cache could not be.
    fn read(&self, kind: &str, key: &str) -> Option<Vec<u8>> {
        self.run.as_ref()?;
        cache::folders()
            .iter()
            .rev()
            .find_map(|cache| fs::read(self.path(cache, kind, key)?).ok())
    }

    fn write(&self, kind: &str, key: &str, content: &[u8]) {
        let write_into = |cache: Option<PathBuf>| {
            let path = self.path(&cache?, kind, key)?;
            remove_old_runs(path.parent()?);
            os::write_file(&path, content, 0o600).ok()
        };
        if self.run.is_some()
            && write_into(cache::root().ok())
                .or_else(|| write_into(cache::overflow()))
                .is_none()
        {
            event::warn("the cache cannot be written, so later steps will not know of this one");
        }
    }
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}

fn remove_old_runs(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
        {
            let _ = fs::remove_file(entry.path());
        }
    }
}
