//! A path or an HTTP(S) URL, as a user wrote it.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::Problem;
use crate::http;

#[derive(Clone)]
pub enum Place {
    Path(PathBuf),
    Url(Url),
}

impl Place {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "a path or URL is empty");
        if !text.contains("://") {
            return Ok(Self::Path(text.into()));
        }
        let shown = http::printable(text);
        let url = Url::parse(text).map_err(|error| anyhow!("`{shown}` is not a URL: {error}"))?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Url(url)),
            "file" => url.to_file_path().map(Self::Path).map_err(|()| {
                anyhow!(
                    Problem::new(format!("`{shown}` is not a local path"))
                        .hint("write `file:///PATH`, or just the path")
                )
            }),
            scheme => bail!(
                Problem::new(format!("`{shown}`: `{scheme}` URLs are not supported"))
                    .hint("use `https://`, `http://` or a path")
            ),
        }
    }

    /// Its last segment, and what holds that.
    pub fn split(&self) -> Option<(Self, String)> {
        match self {
            Self::Path(path) => Some((
                Self::Path(path.parent()?.into()),
                path.file_name()?.to_str()?.into(),
            )),
            Self::Url(url) => {
                let name = segments(url).pop()?;
                let mut parent = url.clone();
                parent.path_segments_mut().ok()?.pop_if_empty().pop();
                Some((Self::Url(parent), name))
            }
        }
    }

    pub fn is_archive(&self) -> bool {
        self.split()
            .is_some_and(|(_, name)| name.ends_with(".tar.gz") || name.ends_with(".tgz"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Url(url) => f.write_str(&http::printable(url)),
        }
    }
}

/// The decoded segments of a URL's path.
pub fn segments(url: &Url) -> Vec<String> {
    let segments = url.path().split('/').filter(|segment| !segment.is_empty());
    segments
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into())
        .collect()
}

/// `base` with more segments, each escaped so that it stays one. Credentials and the query are kept.
pub fn extended(base: &Url, segments: impl IntoIterator<Item = impl AsRef<str>>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
