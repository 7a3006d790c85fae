//! What the tree is made of.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::drafts::{Draft, Drafts};
use super::path::ClusterFolder;
use super::spec::LiveSpec;
use crate::session::Lookup;
use crate::session::catalog::ReleaseContents;
use crate::shell::live::{ListCache, ManagementLink};

pub struct ClusterTree {
    pub link: ManagementLink,
    pub lookup: Lookup,
    /// By `LABEL:VERSION`.
    pub(super) releases: RefCell<HashMap<String, Rc<ReleaseContents>>>,
    /// Those of the latest connection, for an edit that outlasts it.
    pub(super) last_drafts: RefCell<Option<Drafts>>,
}

impl ClusterTree {
    pub fn new(link: ManagementLink, lookup: Lookup) -> Self {
        Self {
            link,
            lookup,
            releases: RefCell::default(),
            last_drafts: RefCell::default(),
        }
    }

    pub(super) async fn drafts(&self) -> Result<Drafts> {
        let drafts = Drafts::of(&self.link.lists().await?.client().context)?;
        self.last_drafts.replace(Some(drafts.clone()));
        Ok(drafts)
    }

    pub(super) async fn draft(&self, folder: &ClusterFolder) -> Result<Option<Draft>> {
        self.drafts().await?.read(&folder.id)
    }

    pub(super) async fn live(
        &self,
        folder: &ClusterFolder,
    ) -> Result<Option<(Rc<ListCache>, Rc<Value>)>> {
        let lists = self.link.lists().await?;
        Ok(lists
            .cluster(&folder.id)
            .await?
            .map(|cluster| (lists, cluster)))
    }

    pub(super) async fn live_spec(&self, folder: &ClusterFolder) -> Result<Option<LiveSpec>> {
        let Some((lists, cluster)) = self.live(folder).await? else {
            return Ok(None);
        };
        Ok(Some(LiveSpec::new(
            folder,
            &cluster,
            &lists.entry(&cluster).await?,
        )))
    }
}
