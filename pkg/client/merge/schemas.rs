//! The only reads of kubectl's that go on to the real server.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use bytes::Bytes;
use http::header::ACCEPT;
use tokio::sync::OnceCell;

use crate::client::{ApiError, Client};

/// kubectl reads this one document as protobuf, and all others as JSON.
pub const OPENAPI_V2: &str = "/openapi/v2";
const OPENAPI_V2_PROTOBUF: &str = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";

/// Where kubectl looks for a kind that OpenAPI does not describe, when it validates.
const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Documents by path. Each is fetched once, however many processes ask.
pub struct Schemas<'a> {
    client: &'a Client,
    documents: RefCell<HashMap<String, Rc<SchemaCell>>>,
}

type SchemaCell = OnceCell<Result<Bytes, ApiError>>;

pub fn is_schema(path: &str) -> bool {
    path.starts_with("/openapi/") || path == CRDS
}

impl<'a> Schemas<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            documents: RefCell::default(),
        }
    }

    pub async fn get(&self, path: &str) -> Result<Bytes, ApiError> {
        let cell = Rc::clone(self.documents.borrow_mut().entry(path.into()).or_default());
        cell.get_or_init(|| self.fetch(path)).await.clone()
    }

    /// A failure to get a document that another try may get past.
    pub fn transient_failure(&self) -> Option<ApiError> {
        let documents = self.documents.borrow();
        let mut failures = documents
            .values()
            .filter_map(|cell| cell.get()?.as_ref().err());
        failures.find(|error| error.is_transient()).cloned()
    }

    async fn fetch(&self, path: &str) -> Result<Bytes, ApiError> {
        let mut request = http::Request::get(path);
        if path == OPENAPI_V2 {
            request = request.header(ACCEPT, OPENAPI_V2_PROTOBUF);
        }
        let request = request.body(kube::client::Body::empty());
        let request = request.map_err(kube::Error::HttpError)?;
        let response = self.client.kube.send(request).await?;
        Ok(response.into_body().collect_bytes().await?)
    }
}
