//! Going through the objects of a kind that may be broken for good.

use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::pages::{Detail, ListQuery};
use super::resource::ApiResource;
use super::retrying::Tries;

const PAGE: usize = 500;

impl Client {
    /// Gives `each` the objects of a kind, some perhaps twice. While a conversion webhook is down, only the version
    /// that they are stored in can be read, so each of `versions` is tried.
    pub async fn scan(
        &self,
        versions: &[ApiResource],
        namespace: &str,
        selector: &str,
        detail: Detail,
        mut each: impl FnMut(Value),
    ) -> Result<(), ApiError> {
        let mut failure = ApiError::refusal("it serves no version");
        for resource in versions {
            let query = ListQuery {
                labels: selector,
                detail,
                tries: Tries::for_group(resource.group()),
                shows_warnings: false,
                page_size: PAGE,
                ..ListQuery::all(resource, namespace)
            };
            match self.list_pages(&query, |(): &mut (), it| each(it)).await {
                Err(error) if error.is_forbidden() => return Err(error),
                Err(error) if !error.is_not_found() => failure = error,
                _ => return Ok(()),
            }
        }
        Err(failure)
    }
}
