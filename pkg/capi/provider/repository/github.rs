//! A GitHub repository's releases and files. Plain downloads come first, since they count against no quota.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;
use url::Url;

use super::download::{FILE_LIMIT, download};
use super::place::extended;
use crate::capi::provider::Document;
use crate::error::Problem;
use crate::http::{self, Request};

const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 50;

#[derive(Clone)]
pub struct Server {
    pub web: Url,
    pub api: Url,
    pub token: Option<String>,
}

#[derive(Clone)]
pub struct Project {
    web: Url,
    api: Url,
    token: Option<String>,
    tags: Rc<OnceCell<Vec<String>>>,
    /// The branches and tags that have answered.
    references: Rc<RefCell<BTreeSet<String>>>,
}

#[derive(Deserialize)]
struct GitHubRelease {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    #[serde(default)]
    id: u64,
}

impl Project {
    pub fn new(server: Server, owner: &str, name: &str) -> Self {
        let (web, api) = (
            extended(&server.web, [owner, name]),
            extended(&server.api, ["repos", owner, name]),
        );
        Self {
            web,
            api,
            token: server.token,
            tags: Rc::default(),
            references: Rc::default(),
        }
    }

    /// The tags of its published releases.
    pub async fn tags(&self) -> Result<Vec<String>> {
        self.tags
            .get_or_try_init(|| self.list_tags())
            .await
            .cloned()
    }

    async fn list_tags(&self) -> Result<Vec<String>> {
        let mut tags = Vec::new();
        for page in 1..=MOST_PAGES {
            let mut url = extended(&self.api, ["releases"]);
            url.set_query(Some(&format!("per_page={PAGE_SIZE}&page={page}")));
            let Some(releases) = self.json::<Vec<GitHubRelease>>(&url).await? else {
                bail!(
                    Problem::new(format!("`{self}` does not exist"))
                        .hint("a private repository needs `GITHUB_TOKEN`")
                );
            };
            let is_last = releases.len() < PAGE_SIZE;
            tags.extend(
                releases
                    .into_iter()
                    .filter(|release| !release.draft)
                    .map(|release| release.tag_name),
            );
            if is_last {
                break;
            }
        }
        Ok(tags)
    }

    pub async fn asset(&self, tag: &str, name: &str) -> Result<Option<Document>> {
        let url = extended(&self.web, ["releases", "download", tag, name]);
        let public = download(&url, None).await;
        if !self.may_be_private(&public) {
            return public;
        }
        let assets = self.assets(tag).await?.unwrap_or_default();
        let Some(asset) = assets.iter().find(|asset| asset.name == name) else {
            return Ok(None);
        };
        let asset = extended(&self.api, ["releases", "assets", &asset.id.to_string()]);
        Ok(self
            .rest(&asset, "application/octet-stream")
            .await?
            .map(|bytes| named(&url, bytes)))
    }

    pub async fn asset_names(&self, tag: &str) -> Result<Option<Vec<String>>> {
        Ok(self.assets(tag).await?.map(names))
    }

    async fn assets(&self, tag: &str) -> Result<Option<Vec<Asset>>> {
        let release = self
            .json::<GitHubRelease>(&extended(&self.api, ["releases", "tags", tag]))
            .await?;
        Ok(release.map(|release| release.assets))
    }

    pub async fn file(
        &self,
        reference: &str,
        path: &[impl AsRef<str>],
    ) -> Result<Option<Document>> {
        let url = extended(&extended(&self.web, ["raw", reference]), path);
        let public = download(&url, None).await;
        if !self.may_be_private(&public) {
            return public;
        }
        let raw = async |url| self.rest(&url, "application/vnd.github.raw").await;
        let bytes = self.contents(reference, path, raw).await?;
        Ok(bytes.map(|bytes| named(&url, bytes)))
    }

    pub async fn folder(&self, reference: &str, path: &[String]) -> Result<Option<Vec<String>>> {
        let listing = async |url| self.json(&url).await;
        Ok(self.contents(reference, path, listing).await?.map(names))
    }

    /// A link does not say where a ref with slashes, such as `release/1.0`, ends and the path begins. The API must be
    /// told, so each place is tried until one has answered.
    async fn contents<T>(
        &self,
        reference: &str,
        path: &[impl AsRef<str>],
        read: impl AsyncFn(Url) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut longer = reference.to_owned();
        let mut splits = vec![(longer.clone(), path)];
        for (index, name) in path.iter().enumerate() {
            longer = format!("{longer}/{}", name.as_ref());
            splits.push((longer.clone(), &path[index + 1..]));
        }
        let is_known = |(reference, _): &(String, _)| self.references.borrow().contains(reference);
        if splits.iter().any(is_known) {
            splits.retain(is_known);
        }
        for (reference, path) in splits {
            let mut url = extended(&extended(&self.api, ["contents"]), path);
            url.query_pairs_mut().append_pair("ref", &reference);
            if let Some(found) = read(url).await? {
                self.references.borrow_mut().insert(reference);
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Only the API takes a token. Without one, a server answers 404, refuses, or shows its sign-in page.
    fn may_be_private(&self, public: &Result<Option<Document>>) -> bool {
        self.token.is_some()
            && match public {
                Ok(Some(page)) => page.bytes.trim_ascii_start().starts_with(b"<!DOCTYPE html"),
                Ok(None) => true,
                Err(error) => error
                    .downcast_ref::<http::Error>()
                    .is_some_and(|error| error.status().is_some()),
            }
    }

    async fn json<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        let bytes = self.rest(url, "application/vnd.github+json").await?;
        let parsed = bytes
            .map(|bytes| serde_json::from_slice(&bytes))
            .transpose();
        parsed.with_context(|| {
            format!(
                "`{}` did not answer as GitHub's API does",
                http::printable(url)
            )
        })
    }

    async fn rest(&self, url: &Url, accept: &str) -> Result<Option<Vec<u8>>> {
        match Request::new(url)
            .header("accept", accept)
            .bearer(self.token.as_deref())
            .get(FILE_LIMIT)
            .await
        {
            Ok(body) => Ok(Some(body)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(self.explain(error)),
        }
    }

    fn explain(&self, error: http::Error) -> Error {
        if error.header("x-ratelimit-remaining") == Some("0") {
            let reset = error
                .header("x-ratelimit-reset")
                .and_then(|seconds| seconds.parse::<u32>().ok());
            let reset = reset.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds.into()));
            let until = reset.map_or("later".into(), |time| {
                format!("at {}", humantime::format_rfc3339_seconds(time))
            });
            let token = if self.token.is_some() {
                "use another `GITHUB_TOKEN`"
            } else {
                "set `GITHUB_TOKEN`"
            };
            anyhow!(
                Problem::new(format!(
                    "{error}: GitHub's rate limit is used up and resets {until}"
                ))
                .hint(format!("pin the version, or {token}"))
            )
        } else if error.header("retry-after").is_some() {
            anyhow!(
                Problem::new(format!(
                    "{error}: GitHub's secondary rate limit still holds"
                ))
                .hint("run again in a few minutes, or pin the version")
            )
        } else if error
            .status()
            .is_some_and(|status| matches!(status.as_u16(), 401 | 403))
        {
            anyhow!(Problem::new(format!("{error}")).hint(format!(
                "check that `GITHUB_TOKEN` is valid and may read `{self}`"
            )))
        } else {
            error.into()
        }
    }
}

impl fmt::Display for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&http::printable(&self.web))
    }
}

fn named(url: &Url, bytes: Vec<u8>) -> Document {
    Document {
        source: http::printable(url),
        bytes,
    }
}

fn names(entries: Vec<Asset>) -> Vec<String> {
    entries.into_iter().map(|entry| entry.name).collect()
}
