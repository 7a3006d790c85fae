//! Listing objects a page at a time.

use http::HeaderValue;
use http::header::ACCEPT;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::connection::Client;
use super::error::ApiError;
use super::resource::ApiResource;
use super::retrying::Tries;
use super::transport::Unwarned;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// A server that cannot give metadata alone gives objects whole.
    Metadata,
    Whole,
}

/// What to list, and how. An empty namespace or selector is all.
pub struct ListQuery<'a> {
    pub resource: &'a ApiResource,
    pub namespace: &'a str,
    pub labels: &'a str,
    pub fields: &'a str,
    pub detail: Detail,
    pub tries: Tries,
    pub shows_warnings: bool,
    pub page_size: usize,
    /// No further page is asked for once this many objects have come.
    pub most: usize,
}

/// A list whose items stay JSON. Go writes an empty one as `null`.
#[derive(Deserialize)]
struct ListPage {
    metadata: Option<ListMeta>,
    items: Option<Vec<Map<String, Value>>>,
}

impl<'a> ListQuery<'a> {
    pub fn all(resource: &'a ApiResource, namespace: &'a str) -> Self {
        Self {
            resource,
            namespace,
            labels: "",
            fields: "",
            detail: Detail::Whole,
            tries: Tries::Many,
            shows_warnings: true,
            page_size: 250,
            most: usize::MAX,
        }
    }

    fn request(&self, limit: usize, token: &str) -> Result<http::Request<Vec<u8>>, ApiError> {
        const METADATA_OR_WHOLE: &str =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        let params = ListParams {
            label_selector: unless_empty(self.labels),
            field_selector: unless_empty(self.fields),
            limit: limit.try_into().ok(),
            continue_token: unless_empty(token),
            ..ListParams::default()
        };
        let mut request = self.resource.requests(self.namespace).list(&params)?;
        if self.detail == Detail::Metadata {
            // kube's `list_metadata` accepts nothing else, which some aggregated APIs refuse.
            let accepted = HeaderValue::from_static(METADATA_OR_WHOLE);
            request.headers_mut().insert(ACCEPT, accepted);
        }
        if !self.shows_warnings {
            request.extensions_mut().insert(Unwarned);
        }
        Ok(request)
    }
}

impl Client {
    /// Gathers the objects with `each`. Also gives the list's resource version, or `None` when it stopped at `most`
    /// objects with more to come.
    pub(super) async fn list_pages<Gathered: Default>(
        &self,
        query: &ListQuery<'_>,
        mut each: impl FnMut(&mut Gathered, Value),
    ) -> Result<(Gathered, Option<String>), ApiError> {
        match self.page_through(query, query.page_size, &mut each).await {
            // The server has dropped the moment that the first page was from. One page cannot expire.
            Err(error) if error.code == 410 => self.page_through(query, usize::MAX, each).await,
            result => result,
        }
    }

    async fn page_through<Gathered: Default>(
        &self,
        query: &ListQuery<'_>,
        page_size: usize,
        mut each: impl FnMut(&mut Gathered, Value),
    ) -> Result<(Gathered, Option<String>), ApiError> {
        let (mut gathered, mut token, mut seen) = (Gathered::default(), String::new(), 0);
        while seen < query.most {
            let request = query.request(page_size.min(query.most - seen), &token)?;
            let page: ListPage = self.fetch(query.tries, &request).await?;
            for mut item in page.items.unwrap_or_default() {
                // Items of built-in kinds come without these.
                item.insert(
                    "apiVersion".into(),
                    query.resource.api_version.as_str().into(),
                );
                item.insert("kind".into(), query.resource.kind.as_str().into());
                seen += 1;
                each(&mut gathered, item.into());
            }
            let metadata = page.metadata.unwrap_or_default();
            token = metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok((
                    gathered,
                    Some(metadata.resource_version.unwrap_or_default()),
                ));
            }
        }
        Ok((gathered, None))
    }
}

pub fn unless_empty(text: &str) -> Option<String> {
    match text {
        "" => None,
        text => Some(text.to_owned()),
    }
}
