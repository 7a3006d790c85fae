//! A kubectl release as an author names it.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Error, Result, bail};
use regex::Regex;

use super::KubernetesVersion;
use crate::error::Problem;

pub(super) const PATTERN: &str =
    r"^(latest|v?[0-9]+\.[0-9]+(\.[0-9]+(-(alpha|beta|rc)\.[0-9]+)?)?)$";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KubectlRelease {
    Latest,
    NewestPatch {
        major: u32,
        minor: u32,
    },
    Exact {
        version: KubernetesVersion,
        pre_release: String,
    },
}

impl FromStr for KubectlRelease {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PATTERN).ok());
        let text = text.trim();
        let version = KubernetesVersion::from_git_version(text);
        if SHAPE.as_ref().is_some_and(|shape| shape.is_match(text)) {
            if text == "latest" {
                return Ok(Self::Latest);
            } else if let Some(version) = version {
                let pre_release = text.find('-').map_or("", |dash| &text[dash..]).to_owned();
                return Ok(Self::Exact {
                    version,
                    pre_release,
                });
            } else if let Some((major, minor)) = text.trim_start_matches('v').split_once('.')
                && let (Ok(major), Ok(minor)) = (major.parse(), minor.parse())
            {
                return Ok(Self::NewestPatch { major, minor });
            }
        }
        let text = text.escape_debug();
        match version {
            Some(version) => bail!(
                Problem::new(format!("`{text}` is not a kubectl release"))
                    .hint(format!("write `{version}`"))
            ),
            None => {
                bail!(
                    Problem::new(format!("`{text}` is not a version"))
                        .hint("write `v1.34.3`, `\"1.34\"` for its newest patch, or `latest`")
                )
            }
        }
    }
}

/// The release's name on a mirror: its tag, or that of the `.txt` file that holds its tag.
impl fmt::Display for KubectlRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str("stable"),
            Self::NewestPatch { major, minor } => write!(f, "stable-{major}.{minor}"),
            Self::Exact {
                version,
                pre_release,
            } => write!(f, "{version}{pre_release}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, samples};

    #[test]
    fn every_spelling_has_its_name_on_a_mirror() {
        for (text, name) in [
            ("v1.30.5", "v1.30.5"),
            ("1.30.5", "v1.30.5"),
            (" 1.30.5\n", "v1.30.5"),
            ("1.35.0-rc.1", "v1.35.0-rc.1"),
            ("1.30", "stable-1.30"),
            ("v1.30", "stable-1.30"),
            ("latest", "stable"),
        ] {
            assert_eq!(text.parse::<KubectlRelease>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn a_vendors_version_is_refused_with_the_release_to_write() {
        let error = "1.32.2+k3s1"
            .parse::<KubectlRelease>()
            .unwrap_err()
            .to_string();
        assert!(error.ends_with("hint: write `v1.32.2`"), "{error}");
    }

    #[test]
    fn whatever_is_accepted_is_a_plain_word() {
        const PIECES: [&str; 16] = [
            "v",
            "1",
            "1.",
            "1.34",
            "34.",
            ".3",
            "-rc.",
            "99999999999",
            "latest",
            "\n",
            " ",
            "$",
            ";",
            "'",
            "٣",
            "/",
        ];
        let texts = samples(jumble(&PIECES, 0..=5), 20_000).into_iter();
        let names: Vec<_> = texts
            .filter_map(|text| Some(text.parse::<KubectlRelease>().ok()?.to_string()))
            .collect();
        assert!(names.len() > 100);
        assert!(
            names
                .concat()
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        );
    }
}
