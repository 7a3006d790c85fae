//! Editing, which only ever changes a draft.

use anyhow::{Result, ensure};

use super::check::{LARGEST_SPEC, entry_of};
use super::drafts::{Baseline, Draft};
use super::path::{ClusterFolder, Inside, TreePath};
use super::state::ClusterTree;
use crate::error::Problem;
use crate::{event, yaml};

impl ClusterTree {
    /// The draft, or else the cluster's own `spec` with the baseline for an edit of it.
    pub async fn spec(&self, folder: &ClusterFolder) -> Result<Option<(String, Option<Baseline>)>> {
        if let Some(draft) = self.draft(folder).await? {
            return Ok(Some((draft.text, None)));
        }
        Ok(self
            .live_spec(folder)
            .await?
            .map(|live| (live.text, Some(live.baseline))))
    }

    /// Keeps `bytes` as the draft, and gives what is wrong with it. `seen` is the cluster as the editor read it.
    pub async fn write_spec(
        &self,
        folder: &ClusterFolder,
        bytes: &[u8],
        seen: Option<Baseline>,
    ) -> Result<Option<Problem>> {
        let file = folder.at(Inside::Spec).to_string();
        ensure!(
            bytes.len() <= LARGEST_SPEC,
            Problem::new(format!(
                "`{file}` is larger than the limit of {} KiB",
                LARGEST_SPEC / 1024
            ))
            .hint("give large values in the environment")
        );
        let text = yaml::decode(bytes, &file)?;
        let reading = async { anyhow::Ok((self.drafts().await?, self.live_spec(folder).await?)) };
        let (drafts, live) = match reading.await {
            Ok(read) => read,
            // The connection may have gone while the editor was open, and this is the only copy of the text.
            Err(error) => {
                let Some(drafts) = self.last_drafts.borrow().clone() else {
                    return Err(error);
                };
                event::warn(Problem::of(&error).hint("the edit is kept as a draft"));
                (drafts, None)
            }
        };
        if live.as_ref().is_some_and(|live| live.text == text) {
            drafts.remove(&folder.id)?;
            return Ok(None);
        }
        let fault = entry_of(&text, folder).err().as_ref().map(Problem::of);
        let draft = match drafts.read(&folder.id)? {
            Some(earlier) => Draft { text, ..earlier },
            None => Draft {
                provider: folder.provider.clone(),
                text,
                baseline: seen.or(live.map(|live| live.baseline)).unwrap_or_default(),
                was_sent: false,
            },
        };
        drafts.write(&folder.id, &draft)?;
        Ok(fault)
    }

    pub async fn has_draft(&self, folder: &ClusterFolder) -> Result<bool> {
        Ok(self.draft(folder).await?.is_some())
    }

    /// The clusters with a draft that are in `path`, or that it is in.
    pub async fn drafted(&self, path: &TreePath) -> Result<Vec<ClusterFolder>> {
        let mut folders = Vec::new();
        for id in self.drafts().await?.clusters()? {
            folders.extend(self.folder_of(&id).await?);
        }
        folders.retain(|folder| match path {
            TreePath::Root => true,
            TreePath::Provider(provider) => folder.provider == *provider,
            TreePath::Cluster(cluster, _) => folder == cluster,
        });
        folders.sort();
        Ok(folders)
    }

    pub async fn discard(&self, folder: &ClusterFolder) -> Result<()> {
        self.drafts().await?.remove(&folder.id)
    }
}
