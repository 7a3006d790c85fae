//! The discovery documents that a connection has fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use tokio::sync::OnceCell;

use super::error::ApiError;
use super::overview::Overview;

/// After this long, others may have added kinds.
const OVERVIEW_LIFE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Documents {
    /// Fetched ahead of its one use.
    overview: Mutex<Option<(Overview, Instant)>>,
    /// By name.
    pub groups: Fetched<APIGroup>,
    /// By API version.
    pub resources: Fetched<APIResourceList>,
}

impl Documents {
    pub fn clear(&self) {
        self.take_overview();
        self.groups.cells().clear();
        self.resources.cells().clear();
    }

    pub fn keep_overview(&self, overview: Overview) {
        *self.overview() = Some((overview, Instant::now()));
    }

    pub fn take_overview(&self) -> Option<Overview> {
        let (overview, fetched) = self.overview().take()?;
        (fetched.elapsed() < OVERVIEW_LIFE).then_some(overview)
    }

    fn overview(&self) -> MutexGuard<'_, Option<(Overview, Instant)>> {
        self.overview.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

type Cells<T> = HashMap<String, Arc<OnceCell<Result<Arc<T>, ApiError>>>>;

/// Each document is fetched once, however many ask at the same time.
#[derive(Default)]
pub struct Fetched<T>(Mutex<Cells<T>>);

impl<T: Default> Fetched<T> {
    /// The document of a group or version that is not served is empty.
    pub async fn get_or_fetch(
        &self,
        key: &str,
        fetching: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<Arc<T>, ApiError> {
        let cell = Arc::clone(self.cells().entry(key.to_owned()).or_default());
        let fetch = || async {
            match fetching.await {
                Err(error) if error.is_not_found() => Ok(Arc::default()),
                result => result.map(Arc::new),
            }
        };
        cell.get_or_init(fetch).await.clone()
    }

    pub fn insert(&self, key: &str, document: T) {
        let cell = OnceCell::from(Ok(Arc::new(document)));
        self.cells().insert(key.to_owned(), Arc::new(cell));
    }

    fn cells(&self) -> MutexGuard<'_, Cells<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
