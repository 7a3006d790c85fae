//! A move, an export and an import as operations.

use std::path::Path;

use anyhow::Context;
use futures::FutureExt;

use super::export::{export, plan_export};
use super::import::{import, plan_import};
use super::plan::plan_move;
use super::run::move_clusters;
use super::source::Scope;
use crate::client::{Client, Writer};
use crate::engine::{Journal, Pending, Planned, Transfer};
use crate::error::Problem;
use crate::event;
use crate::object::{Action, Object};

pub struct MoveOperation<'a> {
    pub scope: Scope<'a>,
    /// Absent when a preview cannot ask it.
    pub target: Option<&'a Client>,
    pub source_planned: &'a Planned,
    /// Learns of the Clusters that would arrive, for later steps of a preview.
    pub target_planned: Option<&'a Planned>,
    pub journal: &'a Journal,
}

impl Transfer for MoveOperation<'_> {
    fn execute<'b>(
        self: Box<Self>,
        source: &'b Writer,
        target: Option<&'b Writer>,
    ) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        let moving = async move {
            let target = target.context("the target was not reached")?;
            move_clusters(self.scope, source, target, self.journal).await
        };
        moving.boxed_local()
    }

    fn preview<'b>(self: Box<Self>) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        let planning = async move {
            plan_move(self.scope, self.target, self.source_planned, self.journal).await?;
            let Some(planned) = self.target_planned else {
                return Ok(());
            };
            for change in self.journal.changes().iter() {
                if change.action == Action::Create && change.id.kind == "Cluster" {
                    planned.note_creation(change.id.clone());
                }
            }
            Ok(())
        };
        planning.boxed_local()
    }
}

pub struct ExportOperation<'a> {
    pub scope: Scope<'a>,
    pub path: &'a Path,
    pub journal: &'a Journal,
}

impl ExportOperation<'_> {
    fn warn_of_secrets(&self) {
        event::warn(Problem::new(format!(
            "`{}` holds Secrets in the clear, and goes with the bundle's container unless it is a bundle output or \
             state",
            self.path.display()
        )));
    }
}

impl Transfer for ExportOperation<'_> {
    fn execute<'b>(self: Box<Self>, source: &'b Writer, _: Option<&'b Writer>) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        let exporting = async move {
            export(self.scope, source, self.path, self.journal).await?;
            self.warn_of_secrets();
            Ok(())
        };
        exporting.boxed_local()
    }

    fn preview<'b>(self: Box<Self>) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        let planning = async move {
            plan_export(self.scope, self.path, self.journal).await?;
            self.warn_of_secrets();
            Ok(())
        };
        planning.boxed_local()
    }
}

pub struct ImportOperation<'a> {
    pub objects: Vec<Object>,
    /// Absent when a preview cannot ask it.
    pub target: Option<&'a Client>,
    pub journal: &'a Journal,
}

impl Transfer for ImportOperation<'_> {
    fn execute<'b>(self: Box<Self>, target: &'b Writer, _: Option<&'b Writer>) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        import(target, self.objects, self.journal).boxed_local()
    }

    fn preview<'b>(self: Box<Self>) -> Pending<'b, ()>
    where
        Self: 'b,
    {
        plan_import(self.target, self.objects, self.journal).boxed_local()
    }
}
