//! One reference to an image.

use std::net::Ipv6Addr;

use oci_spec::distribution::Reference;

/// Stands in for a host that the crate would refuse, or take for a part of the path.
const ANY_HOST: &str = "host.invalid";
const LONGEST: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageRef {
    /// The repository in full, as in `docker.io/library/nginx`.
    pub name: String,
    /// The repository as written.
    pub repository: String,
    /// Only if it is written.
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl ImageRef {
    pub fn parse(text: &str) -> Option<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
        let is_image_id = text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit());
        if text.len() > LONGEST || !text.chars().all(is_allowed) || is_image_id {
            return None;
        }
        let (parsed, name) = match text.split_once('/') {
            Some((host, path)) if is_ipv6(host) || is_capitalised(host) => {
                let parsed: Reference = format!("{ANY_HOST}/{path}").parse().ok()?;
                let name = format!("{host}/{}", parsed.repository());
                (parsed, name)
            }
            _ => {
                let parsed: Reference = text.parse().ok()?;
                let name = format!("{}/{}", parsed.registry(), parsed.repository());
                (parsed, name)
            }
        };
        let named = text.split('@').next()?;
        // The crate gives `latest` where there is no tag.
        let (repository, tag) = match named.rsplit_once(':') {
            Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag.into())),
            _ => (named, None),
        };
        Some(Self {
            name,
            repository: repository.into(),
            tag,
            digest: parsed.digest().map(Into::into),
        })
    }

    /// The last part of the path.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// The repository as Docker and Porter shorten it.
    pub fn familiar_name(&self) -> &str {
        let path = self.name.strip_prefix("docker.io/").unwrap_or(&self.name);
        let official = path.strip_prefix("library/");
        official.filter(|name| !name.contains('/')).unwrap_or(path)
    }

    pub fn tag_or_latest(&self) -> &str {
        self.tag.as_deref().unwrap_or("latest")
    }

    /// Whether its registry is written.
    pub fn has_host(&self) -> bool {
        let first = self.repository.split_once('/');
        first.is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost")
    }

    /// The same for every spelling.
    pub fn identity(&self) -> String {
        match &self.digest {
            Some(digest) => format!("{}@{digest}", self.name),
            None => format!("{}:{}", self.name, self.tag_or_latest()),
        }
    }
}

impl std::fmt::Display for ImageRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        self.digest.iter().try_for_each(|it| write!(f, "@{it}"))
    }
}

fn is_ipv6(host: &str) -> bool {
    let Some((address, port)) = host.strip_prefix('[').and_then(|it| it.split_once(']')) else {
        return false;
    };
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    address.parse::<Ipv6Addr>().is_ok()
        && (port.is_empty() || port.strip_prefix(':').is_some_and(is_port))
}

/// One word with a capital is a host, since no path has one.
fn is_capitalised(host: &str) -> bool {
    host.chars().any(|c| c.is_ascii_uppercase())
        && host.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}
