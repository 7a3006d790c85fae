//! A generic package in a GitLab project's registry.

use anyhow::{Context, Result};
use serde::Deserialize;
use url::Url;

use super::download::download;
use super::{Tree, place};

const PAGE_SIZE: usize = 100;
const MOST_PAGES: usize = 50;

pub struct Package {
    /// `…/api/v4/projects/PROJECT/packages/generic/NAME`.
    url: Url,
    name: String,
    token: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    version: String,
}

impl Package {
    pub fn at(url: &Url, token: Option<&str>) -> Option<Self> {
        match place::segments(url)
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>()[..]
        {
            [.., "api", "v4", "projects", _, "packages", "generic", name] => Some(Self {
                url: url.clone(),
                name: name.into(),
                token: token.map(String::from),
            }),
            _ => None,
        }
    }

    /// Laid out as `VERSION/FILE`.
    pub fn files(&self) -> Tree {
        Tree::web(&self.url, self.token.as_deref())
    }

    pub async fn versions(&self) -> Result<Option<Vec<String>>> {
        let mut versions = Vec::new();
        for page in 1..=MOST_PAGES {
            let mut url = self.url.clone();
            if let Ok(mut path) = url.path_segments_mut() {
                path.pop_if_empty().pop().pop();
            }
            url.query_pairs_mut().extend_pairs([
                ("package_type", "generic"),
                ("package_name", &self.name),
                ("per_page", &PAGE_SIZE.to_string()),
                ("page", &page.to_string()),
            ]);
            let Some(answer) = download(&url, self.token.as_deref()).await? else {
                return Ok(None);
            };
            let listed: Vec<Listed> = serde_json::from_slice(&answer.bytes).with_context(|| {
                format!("`{}` did not answer as GitLab's API does", answer.source)
            })?;
            let is_last = listed.len() < PAGE_SIZE;
            // The server matches names loosely.
            versions.extend(
                listed
                    .into_iter()
                    .filter(|it| it.name == self.name)
                    .map(|it| it.version),
            );
            if is_last {
                break;
            }
        }
        Ok(Some(versions))
    }
}
