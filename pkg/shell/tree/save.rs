//! Saving drafts and removing clusters, each as an ordinary `clusters` step.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::check::entry_of;
use super::drafts::{Baseline, Draft};
use super::path::{ClusterFolder, Inside};
use super::spec::changes_meanwhile;
use super::state::ClusterTree;
use crate::error::Problem;
use crate::event;
use crate::object::secrets;
use crate::porter::{Input, NAME, Script, Selection};
use crate::session::{Purpose, Session};
use crate::ui::PlanTranscript;

#[derive(Clone, Copy, Default)]
pub struct SaveOptions {
    /// Also where a cluster has changed since its draft began.
    pub overwrites: bool,
    pub waits: bool,
}

/// A draft that is fit to be an entry of a step.
#[derive(PartialEq)]
struct CheckedDraft {
    folder: ClusterFolder,
    draft: Draft,
    entry: Value,
    /// The cluster at the time of the check.
    found: Baseline,
}

impl ClusterTree {
    /// Reports what `save` would do.
    pub async fn plan(&self, folders: &[ClusterFolder]) -> Result<()> {
        self.plan_in(&self.link.session, folders).await
    }

    /// What stands in the way of a plan is the file's text too, since a reader could be given only an error number.
    pub(super) async fn plan_text(&self, folder: &ClusterFolder) -> Result<String> {
        if !self.has_draft(folder).await? {
            return Ok("there is no draft, so `save` would do nothing\n".into());
        }
        let transcript = Arc::new(PlanTranscript::default());
        let session = self.link.session.reporting_to(transcript.clone());
        let planning = self.plan_in(&session, std::slice::from_ref(folder));
        let failure = event::reporting(transcript.clone(), planning).await.err();
        let failure =
            failure.map(|error| secrets::mask(&format!("error: {}\n", Problem::of(&error))));
        Ok(transcript.text() + &failure.unwrap_or_default())
    }

    async fn plan_in(&self, session: &Session, folders: &[ClusterFolder]) -> Result<()> {
        let (drafts, conflicts) = self.check(folders).await?;
        conflicts.into_iter().for_each(event::warn);
        run(session, &self.saving(&drafts, false)?, Purpose::Plan).await
    }

    /// Reports the plan, and applies it if `confirm` does not fail.
    pub async fn save(
        &self,
        folders: &[ClusterFolder],
        options: SaveOptions,
        confirm: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        let check = async || {
            self.link.refresh();
            let (drafts, conflicts) = self.check(folders).await?;
            match conflicts.into_iter().next() {
                Some(conflict) if !options.overwrites => bail!(conflict),
                _ => Ok(drafts),
            }
        };
        let planned = check().await?;
        let step = self.saving(&planned, options.waits)?;
        run(&self.link.session, &step, Purpose::Plan).await?;
        confirm().await?;
        // The question may have been open for long.
        ensure!(
            check().await? == planned,
            Problem::new("a draft or its cluster changed after the plan was shown")
                .hint("run `save` again")
        );
        let drafts = self.drafts().await?;
        for CheckedDraft { folder, draft, .. } in &planned {
            drafts.write(
                &folder.id,
                &Draft {
                    was_sent: true,
                    ..draft.clone()
                },
            )?;
        }
        self.act(&step).await?;
        for CheckedDraft { folder, draft, .. } in &planned {
            if drafts
                .read(&folder.id)?
                .is_some_and(|now| now.text == draft.text)
            {
                drafts.remove(&folder.id)?;
            }
        }
        Ok(())
    }

    /// Reports the plan, and deletes the cluster if `confirm` does not fail.
    pub async fn remove(
        &self,
        folder: &ClusterFolder,
        confirm: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        let (lists, id) = (self.link.lists().await?, &folder.id);
        // An inventory alone is what a removal leaves that was cut short.
        if lists.cluster(id).await?.is_none() && lists.inventory(id).await?.is_none() {
            let problem = Problem::new(format!("there is no cluster `{folder}`"));
            bail!(problem.hint("`discard NAME` drops a draft"));
        }
        let step = self.step(
            "uninstall",
            json!({"clusters": [{"name": id.name, "namespace": id.namespace}]}),
        )?;
        run(&self.link.session, &step, Purpose::Plan).await?;
        confirm().await?;
        self.act(&step).await?;
        self.discard(folder).await
    }

    /// With a problem for each cluster that has changed since its draft began.
    async fn check(&self, folders: &[ClusterFolder]) -> Result<(Vec<CheckedDraft>, Vec<Problem>)> {
        let (mut checked, mut conflicts) = (Vec::new(), Vec::new());
        for folder in folders {
            let Some(draft) = self.draft(folder).await? else {
                bail!(
                    Problem::new(format!("`{folder}` has no draft"))
                        .hint("`config NAME` starts one")
                );
            };
            let (entry, live) = (
                entry_of(&draft.text, folder)?,
                self.live_spec(folder).await?,
            );
            // Else the default template would be applied over a cluster that another one made.
            let names_template = !entry["flavor"].is_null() || !entry["template"].is_null();
            ensure!(
                names_template || live.as_ref().is_none_or(|live| live.knows_template),
                Problem::new(format!(
                    "{}:1: what the cluster was made from is not recorded",
                    folder.at(Inside::Spec)
                ))
                .hint(
                    "name it as `flavor` or `template`; the provider's default is `flavor: \"\"`"
                )
            );
            let found = live.map(|live| live.baseline).unwrap_or_default();
            let changes = changes_meanwhile(&draft, &entry, &found);
            if !changes.is_empty() {
                let message = format!(
                    "`{folder}` has changed since its draft began: {}",
                    changes.join("; ")
                );
                conflicts.push(Problem::new(message).hint(
                    "`discard` starts over, and `save --overwrite` applies the draft all the same",
                ));
            }
            checked.push(CheckedDraft {
                folder: folder.clone(),
                draft,
                entry,
                found,
            });
        }
        Ok((checked, conflicts))
    }

    fn saving(&self, drafts: &[CheckedDraft], waits: bool) -> Result<Script> {
        let mut fields =
            json!({"clusters": Vec::from_iter(drafts.iter().map(|draft| &draft.entry))});
        for (key, value) in [
            ("repository", self.lookup.repository.as_deref()),
            ("clusterctlConfig", self.lookup.clusterctl_config.as_deref()),
            ("waitFor", waits.then_some("ready")),
        ] {
            if let Some(value) = value {
                fields[key] = value.into();
            }
        }
        // An install would pass over a cluster that has moved away, and succeed.
        self.step("upgrade", fields)
    }

    fn step(&self, action: &str, fields: Value) -> Result<Script> {
        let selection = Selection {
            target: self.link.target(),
            ..Selection::default()
        };
        Script::load(
            &Input::generated("shell", json!({action: [{NAME: fields}]})),
            &selection,
        )
    }

    async fn act(&self, step: &Script) -> Result<()> {
        let result = run(&self.link.session, step, Purpose::Act).await;
        self.link.refresh();
        result
    }
}

async fn run(session: &Session, step: &Script, purpose: Purpose) -> Result<()> {
    let outcome = Box::pin(session.run(step, purpose)).await?;
    ensure!(!outcome.is_approximate, "the cluster could not be asked");
    Ok(())
}
