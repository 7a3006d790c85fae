//! What happens during a run, as data for whoever is listening.
//!
//! A [`Reporter`] is passed in with [`reporting`], and holds for all that the work calls. Work that was given none
//! reports to nobody.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Problem;
use crate::object::status::ObjectStatus;
use crate::object::{Change, Kept};

pub enum Event<'a> {
    Note(&'a str),
    Warning(&'a Problem),
    /// A request or a process.
    Debug(&'a str),
    /// The [`Activity`] with this id has begun, or has a new description.
    Busy(u64, &'a str),
    /// The [`Activity`] with this id has come this far.
    Advanced(u64, Progress),
    Idle(u64),
    /// A change has been made. `is_pruning` says that its step deletes only what it no longer has.
    Changed {
        change: &'a Change,
        is_pruning: bool,
    },
    Kept(&'a Kept),
    /// A step has made all its changes.
    Applied(&'a [Change]),
    /// A step has been previewed.
    Planned(&'a StepPlan<'a>),
    /// A step's objects have been held against the cluster.
    Inspected(&'a [ObjectStatus]),
}

/// In objects.
#[derive(Clone, Copy)]
pub struct Progress {
    pub done: usize,
    pub total: usize,
}

pub struct StepPlan<'a> {
    /// What the changes mean for machines, a line each.
    pub lead: &'a [String],
    pub changes: &'a [Change],
    /// False when the preview failed halfway.
    pub is_whole: bool,
    /// A cluster could not be asked.
    pub is_approximate: bool,
}

pub trait Reporter: Send + Sync {
    /// Text in an event is not masked yet.
    fn report(&self, event: &Event<'_>);
}

/// Keeps the warnings that it passes on.
pub struct Recorder {
    next: Arc<dyn Reporter>,
    warnings: Mutex<Vec<Problem>>,
}

impl Recorder {
    pub fn before(next: Arc<dyn Reporter>) -> Arc<Self> {
        Arc::new(Self {
            next,
            warnings: Mutex::default(),
        })
    }

    pub fn warnings(&self) -> Vec<Problem> {
        self.warnings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl Reporter for Recorder {
    fn report(&self, event: &Event<'_>) {
        if let Event::Warning(problem) = event {
            self.warnings
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((*problem).clone());
        }
        self.next.report(event);
    }
}

tokio::task_local! {
    static REPORTER: Arc<dyn Reporter>;
}

pub async fn reporting<T>(reporter: Arc<dyn Reporter>, work: impl Future<Output = T>) -> T {
    REPORTER.scope(reporter, work).await
}

/// For work that is only a check, and will be done again.
pub async fn silently<T>(work: impl Future<Output = T>) -> T {
    struct Nobody;
    impl Reporter for Nobody {
        fn report(&self, _: &Event<'_>) {}
    }
    reporting(Arc::new(Nobody), work).await
}

/// [`reporting`], for work that blocks.
pub fn reporting_sync<T>(reporter: Arc<dyn Reporter>, work: impl FnOnce() -> T) -> T {
    REPORTER.sync_scope(reporter, work)
}

pub fn emit(event: &Event<'_>) {
    let _ = REPORTER.try_with(|reporter| reporter.report(event));
}

pub fn note(message: impl Display) {
    emit(&Event::Note(&message.to_string()));
}

pub fn warn(problem: impl Into<Problem>) {
    emit(&Event::Warning(&problem.into()));
}

pub fn debug(message: impl Display) {
    emit(&Event::Debug(&message.to_string()));
}

/// Something that may take a while. It ends when it is dropped.
pub struct Activity {
    id: u64,
    done: AtomicUsize,
    total: usize,
    /// Kept, since a future may be dropped outside the work that made it.
    reporter: Option<Arc<dyn Reporter>>,
}

impl Activity {
    pub fn start(description: impl Display) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let activity = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            done: AtomicUsize::new(0),
            total: 0,
            reporter: REPORTER.try_get().ok(),
        };
        activity.update(description);
        activity
    }

    /// Makes it work on this many objects. One alone is not counted.
    pub fn counting(mut self, total: usize) -> Self {
        self.total = total;
        self.advance(0);
        self
    }

    /// This many more of its objects are done.
    pub fn advance(&self, objects: usize) {
        let total = self.total;
        let done = self.done.fetch_add(objects, Ordering::Relaxed) + objects;
        if total > 1 {
            let done = done.min(total);
            self.report(&Event::Advanced(self.id, Progress { done, total }));
        }
    }

    pub fn update(&self, description: impl Display) {
        self.report(&Event::Busy(self.id, &description.to_string()));
    }

    fn report(&self, event: &Event<'_>) {
        if let Some(reporter) = &self.reporter {
            reporter.report(event);
        }
    }
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.report(&Event::Idle(self.id));
    }
}
