//! The discovery documents that a connection has fetched.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use tokio::sync::OnceCell;

use super::error::ApiError;

#[derive(Default)]
pub struct Documents {
    pub all_groups: Fetched<APIGroupList>,
    /// By name.
    pub groups: Fetched<APIGroup>,
    /// By API version.
    pub resources: Fetched<APIResourceList>,
}

impl Documents {
    pub fn clear(&self) {
        self.all_groups.cells().clear();
        self.groups.cells().clear();
        self.resources.cells().clear();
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
