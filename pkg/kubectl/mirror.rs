//! A host with the layout of dl.k8s.io.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Host, Url};

use crate::error::Problem;
use crate::http::{self, Request};

/// Bundles that work offline pay this once a run.
const RETRY_TIMEOUT: Duration = Duration::from_secs(10);

/// What stays as it is in a path: nothing that a shell or a Dockerfile gives a meaning to within quotes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'%')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b':')
    .remove(b'@')
    .remove(b'+')
    .remove(b'=')
    .remove(b',');

pub struct Mirror(Url);

impl Mirror {
    pub fn has_secrets(&self) -> bool {
        http::printable(&self.0) != self.0.as_str()
    }

    pub(super) fn request(&self, path: &str) -> Request {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        Request::new(&url).retry_timeout(RETRY_TIMEOUT)
    }
}

impl FromStr for Mirror {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let plain = |name: &str| {
            name.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        // The URL parser would drop line breaks without a word.
        if !text.contains(char::is_control)
            && let Ok(mut url) = Url::parse(text)
            && matches!(url.scheme(), "http" | "https")
            && !matches!(url.host(), Some(Host::Domain(name)) if !plain(name))
        {
            url.set_path(&utf8_percent_encode(url.path(), ESCAPED).to_string());
            url.set_fragment(None);
            return Ok(Self(url));
        }
        let shown = http::printable(text);
        bail!(
            Problem::new(format!(
                "`{}` is not an HTTP or HTTPS URL",
                shown.escape_debug()
            ))
            .hint("write one like `https://dl.k8s.io`")
        )
    }
}

/// The base URL with no secrets and no closing slash. It holds no quote, `$`, backslash or white space.
impl fmt::Display for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(http::printable(&self.0).trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, samples};

    #[test]
    fn whatever_is_accepted_is_shown_without_special_characters() {
        let pieces: Vec<&str> = "ab/.:@?#%'\"`$\\{}();&|<>*! \n\té"
            .split_inclusive(|_| true)
            .collect();

        let mut accepted = 0;
        for tail in samples(jumble(&pieces, 0..=7), 5000) {
            let Ok(mirror) = format!("https://a{tail}").parse::<Mirror>() else {
                continue;
            };
            let shown = mirror.to_string();
            assert!(
                shown
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "/%-._~:@+=,".contains(c)),
                "{shown}"
            );
            assert_eq!(shown.parse::<Mirror>().unwrap().to_string(), shown);
            accepted += 1;
        }
        assert!(accepted > 250);
    }
}
