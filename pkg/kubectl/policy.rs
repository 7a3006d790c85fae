//! Which kubectl to use, decided from versions alone.

use std::cmp::Reverse;

use super::KubernetesVersion;
use super::config::{DynamicDownload, VersionMatch};

/// One for each choice in `docs/guides/kubectl.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    PathMatches,
    SpareMatches(KubernetesVersion),
    PathIsNewer,
    Nearest(KubernetesVersion),
    Download,
}

impl VersionMatch {
    pub fn holds(self, client: KubernetesVersion, server: KubernetesVersion) -> bool {
        match self {
            Self::Minor => client.same_minor(server),
            Self::Exact => client == server,
        }
    }
}

/// `spares` are the versions of the extra and the cached kubectls.
pub fn choose(
    policy: DynamicDownload,
    server: KubernetesVersion,
    on_path: KubernetesVersion,
    spares: &[KubernetesVersion],
) -> Choice {
    let matches = |client: &KubernetesVersion| policy.version_match.holds(*client, server);
    if matches(&on_path) {
        Choice::PathMatches
    } else if let Some(newest) = spares.iter().copied().filter(matches).max() {
        Choice::SpareMatches(newest)
    } else if policy.use_backwards_compatible && on_path > server {
        Choice::PathIsNewer
    } else if policy.disabled {
        Choice::Nearest(nearest(server, on_path, spares))
    } else {
        Choice::Download
    }
}

/// Of two that are equally far from the server, the newer one knows all of its types.
pub fn nearest(
    server: KubernetesVersion,
    on_path: KubernetesVersion,
    spares: &[KubernetesVersion],
) -> KubernetesVersion {
    let distance = |client: &KubernetesVersion| {
        let patches = if client.same_minor(server) {
            client.patch.abs_diff(server.patch)
        } else {
            0
        };
        (
            client.major.abs_diff(server.major),
            client.minor.abs_diff(server.minor),
            patches,
            Reverse(*client),
        )
    };
    spares
        .iter()
        .copied()
        .chain([on_path])
        .min_by_key(distance)
        .unwrap_or(on_path)
}

/// Kubernetes supports a kubectl that is at most one minor version from the server.
pub fn within_skew(client: KubernetesVersion, server: KubernetesVersion) -> bool {
    client.major == server.major && client.minor.abs_diff(server.minor) <= 1
}

#[cfg(test)]
mod tests {
    use super::Choice::*;
    use super::*;

    const MINOR: DynamicDownload = DynamicDownload {
        version_match: VersionMatch::Minor,
        use_backwards_compatible: true,
        disabled: false,
    };
    const EXACT: DynamicDownload = DynamicDownload {
        version_match: VersionMatch::Exact,
        ..MINOR
    };
    const STRICT: DynamicDownload = DynamicDownload {
        use_backwards_compatible: false,
        ..MINOR
    };
    const OFFLINE: DynamicDownload = DynamicDownload {
        disabled: true,
        ..MINOR
    };
    const SERVER: KubernetesVersion = v(31, 4);

    const fn v(minor: u32, patch: u32) -> KubernetesVersion {
        KubernetesVersion::new(1, minor, patch)
    }

    #[test]
    fn a_match_on_path_comes_first() {
        assert_eq!(
            choose(MINOR, SERVER, v(31, 0), &[v(31, 4), v(31, 9)]),
            PathMatches
        );
        assert_eq!(choose(EXACT, SERVER, v(31, 4), &[v(31, 4)]), PathMatches);
        assert_eq!(choose(OFFLINE, SERVER, v(31, 0), &[v(31, 4)]), PathMatches);
    }

    #[test]
    fn the_newest_matching_spare_comes_before_a_newer_one_on_path() {
        let spares = [v(31, 9), v(31, 10), v(31, 4), v(32, 0)];
        assert_eq!(
            choose(MINOR, SERVER, v(34, 3), &spares),
            SpareMatches(v(31, 10))
        );
        assert_eq!(
            choose(OFFLINE, SERVER, v(25, 1), &spares),
            SpareMatches(v(31, 10))
        );
        assert_eq!(
            choose(EXACT, SERVER, v(31, 5), &spares),
            SpareMatches(v(31, 4))
        );
    }

    #[test]
    fn a_newer_one_on_path_is_kept_only_if_backwards_compatibility_is_trusted() {
        assert_eq!(choose(MINOR, SERVER, v(34, 3), &[v(32, 0)]), PathIsNewer);
        assert_eq!(choose(OFFLINE, SERVER, v(34, 3), &[v(32, 0)]), PathIsNewer);
        assert_eq!(choose(EXACT, SERVER, v(31, 5), &[]), PathIsNewer);
        assert_eq!(choose(STRICT, SERVER, v(34, 3), &[v(32, 0)]), Download);
    }

    #[test]
    fn with_downloads_disabled_the_nearest_is_used() {
        assert_eq!(choose(OFFLINE, SERVER, v(25, 1), &[]), Nearest(v(25, 1)));
        assert_eq!(
            choose(OFFLINE, SERVER, v(25, 1), &[v(30, 2), v(30, 7), v(34, 3)]),
            Nearest(v(30, 7))
        );
        assert_eq!(
            choose(OFFLINE, SERVER, v(30, 9), &[v(32, 0)]),
            Nearest(v(32, 0))
        );
        let exact = DynamicDownload {
            disabled: true,
            ..EXACT
        };
        assert_eq!(
            choose(exact, SERVER, v(31, 3), &[v(31, 9), v(32, 4)]),
            Nearest(v(31, 3))
        );
    }

    #[test]
    fn otherwise_one_is_downloaded() {
        assert_eq!(choose(MINOR, SERVER, v(30, 9), &[v(32, 0)]), Download);
        assert_eq!(choose(EXACT, SERVER, v(31, 3), &[v(31, 5)]), Download);
    }

    #[test]
    fn skew_is_one_minor_either_way() {
        assert_eq!(
            [29, 30, 31, 32, 33].map(|minor| within_skew(v(minor, 0), SERVER)),
            [false, true, true, true, false]
        );
        assert!(!within_skew(KubernetesVersion::new(2, 31, 4), SERVER));
    }

    #[test]
    fn every_vendors_version_matches_the_release_it_is_built_on() {
        for (git_version, release) in [
            ("v1.29.3-eks-adc7111", v(29, 3)),
            ("v1.24.3-gke.2100", v(24, 3)),
            ("v1.10.4-gke.0", v(10, 4)),
            ("v1.15.11", v(15, 11)),
            ("v1.32.2+k3s1", v(32, 2)),
            ("v1.19.7+rke2r1", v(19, 7)),
            ("v1.27.6+f67aeb3", v(27, 6)),
            ("v1.30.0+k0s", v(30, 0)),
            ("v1.24.6-aliyun.1", v(24, 6)),
            ("v1.16.10+IKS", v(16, 10)),
            ("v1.17.4+vmware.1", v(17, 4)),
            ("v1.20.5-34+40f5951bd9888a", v(20, 5)),
            ("v1.19.0-rc.2.118+d01fde696783fa", v(19, 0)),
            ("v1.15.8-beta.0", v(15, 8)),
            ("v0.0.0-master+$Format:%H$", KubernetesVersion::new(0, 0, 0)),
        ] {
            let server = KubernetesVersion::from_git_version(git_version).unwrap();
            assert_eq!(
                choose(EXACT, server, release, &[]),
                PathMatches,
                "{git_version}"
            );
        }
    }
}
