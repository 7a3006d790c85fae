//! The way from the threads of the line editor and of FUSE to the one that holds the tree.

use std::rc::Rc;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use tokio::sync::mpsc;
use tokio::task::spawn_local;

use crate::event::{self, Reporter};

type RemoteJob<T> = Box<dyn FnOnce(Rc<T>) -> LocalBoxFuture<'static, ()> + Send>;

pub struct Remote<T>(mpsc::UnboundedSender<RemoteJob<T>>);

impl<T: 'static> Remote<T> {
    /// Jobs start in their order, and run side by side.
    pub fn to(value: Rc<T>, reporter: Arc<dyn Reporter>) -> Self {
        let (sender, mut jobs) = mpsc::unbounded_channel::<RemoteJob<T>>();
        spawn_local(async move {
            while let Some(job) = jobs.recv().await {
                spawn_local(event::reporting(reporter.clone(), job(value.clone())));
            }
        });
        Self(sender)
    }

    /// The job is dropped if the shell has ended.
    pub fn start(&self, job: impl AsyncFnOnce(&T) + Send + 'static) {
        let _ = self
            .0
            .send(Box::new(|value| Box::pin(async move { job(&value).await })));
    }
}
