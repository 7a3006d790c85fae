//! The version of a release.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};

use crate::error::Problem;

/// A semantic version, always printed with the `v` that tags and the inventory have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(semver::Version);

impl Version {
    pub fn major(&self) -> u64 {
        self.0.major
    }

    pub fn minor(&self) -> u64 {
        self.0.minor
    }

    pub fn is_prerelease(&self) -> bool {
        !self.0.pre.is_empty()
    }

    /// The names that its tag or folder may have, the usual one first.
    pub fn spellings(&self) -> [String; 2] {
        [self.to_string(), self.0.to_string()]
    }

    /// Reads a setting, where nothing and `latest` leave the version open.
    pub fn pinned(text: Option<&str>) -> Result<Option<Self>> {
        text.filter(|text| !matches!(*text, "" | "latest"))
            .map(str::parse)
            .transpose()
    }

    /// The versions among `names`: newest first, and every stable one before any pre-release.
    pub fn by_preference(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Self> {
        let mut versions: Vec<Self> = names
            .into_iter()
            .filter_map(|name| name.as_ref().parse().ok())
            .collect();
        versions.sort_by(|a, b| {
            a.is_prerelease()
                .cmp(&b.is_prerelease())
                .then_with(|| b.cmp(a))
        });
        versions.dedup();
        versions
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        semver::Version::parse(text.strip_prefix('v').unwrap_or(text))
            .map(Self)
            .map_err(|_| {
                anyhow!(
                    Problem::new(format!("`{text}` is not a version"))
                        .hint("write all three numbers, as in `v1.13.2`")
                )
            })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::names;
    use crate::testing::{jumble, samples};

    #[test]
    fn stable_versions_are_preferred_to_newer_prereleases() {
        let sorted = Version::by_preference([
            "v1.9.0",
            "v2.0.0-rc.1",
            "latest",
            "1.10.0",
            "v1.10.0",
            "api/v3.0.0",
        ]);
        assert_eq!(
            sorted.iter().map(Version::to_string).collect::<Vec<_>>(),
            ["v1.10.0", "v1.9.0", "v2.0.0-rc.1"]
        );
    }

    #[test]
    fn whatever_parses_as_a_version_reads_back_and_is_a_safe_file_name() {
        let pieces = [
            "v",
            "1.2.3",
            "0.10.0",
            "1",
            ".",
            "-rc.1",
            "+b",
            "/",
            "..",
            " ",
            "é",
            "99999999999999999999",
        ];
        let texts = samples(jumble(&pieces, 1..=4), 3000);
        let versions = Version::by_preference(texts);
        assert!(versions.len() > 10);
        for version in versions {
            for spelling in version.spellings() {
                assert!(names::is_file_name(&spelling));
                assert_eq!(spelling.parse::<Version>().unwrap(), version);
            }
        }
    }
}
