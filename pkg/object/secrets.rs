//! The values that must not be shown, and how they are found in text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::to_go_json;

pub const MASK: &str = "***";
/// A shorter value is masked only where it stands alone.
pub const DISTINCTIVE_LENGTH: usize = 6;
/// A shorter value is masked only where it is the whole text, or `1` would shred every version.
pub const WORD_LENGTH: usize = 4;
/// Of a line that is masked apart from the value that it is in.
const LINE_LENGTH: usize = 8;
/// Values are searched for by their start, since one may be as large as a megabyte.
const START_LENGTH: usize = 32;
const SWITCHES: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "null", "none"];
const SECRET_KEYS: [&str; 6] = ["pass", "secret", "token", "key", "credential", "auth"];
const IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// `text` without the values that this process has come across.
pub fn mask(text: &str) -> String {
    known().mask(text)
}

/// What this process has come across. Nothing else can be masked while it is held.
pub fn known() -> MutexGuard<'static, Secrets> {
    static KNOWN: LazyLock<Mutex<Secrets>> = LazyLock::new(Mutex::default);
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub struct Secrets {
    /// A value turns up in several states of its Secret, and spelling it out takes time.
    values: BTreeSet<String>,
    /// Every spelling of every value, by its first bytes.
    spellings: BTreeMap<Vec<u8>, BTreeSet<String>>,
    /// Of objects and namespaces. A value such as a user name `shop` is no secret beside a Deployment `shop-web`.
    names: BTreeSet<String>,
    /// Made when first needed, with the starts in its patterns' order.
    searcher: OnceLock<Option<(AhoCorasick, Vec<Vec<u8>>)>>,
    is_strict: bool,
}

impl Secrets {
    /// For text that is about these very values, where even a short one, a switch or any line is likely one of them.
    pub fn strict() -> Self {
        Self {
            is_strict: true,
            ..Self::default()
        }
    }

    pub fn learn(&mut self, value: &str) {
        if !self.values.insert(value.into()) {
            return;
        }
        self.add(BASE64_STANDARD.encode(value), value);
        let mut parts = vec![value.trim()];
        if self.is_strict {
            parts.push(value);
            parts.extend(
                value
                    .lines()
                    .filter(|line| line.len() >= DISTINCTIVE_LENGTH),
            );
            parts.dedup();
        } else if value.trim().contains('\n') {
            parts.extend(value.lines().filter_map(secret_part));
        }
        parts.extend(password_in_url(value));
        for part in parts {
            let escaped = [escape(part), go_escape(part), go_quote(part)];
            // The last-applied annotation is JSON within JSON.
            let twice = escaped
                .iter()
                .flat_map(|once| [escape(once), go_escape(once)])
                .collect::<Vec<_>>();
            let others = [
                part.to_owned(),
                BASE64_STANDARD.encode(part),
                utf8_percent_encode(part, IN_URL).to_string(),
            ];
            escaped
                .into_iter()
                .chain(twice)
                .chain(others)
                .for_each(|spelling| self.add(spelling, part));
        }
    }

    pub fn learn_name(&mut self, name: &str) {
        if !self.names.contains(name) {
            self.names.insert(name.into());
        }
    }

    fn add(&mut self, spelling: String, value: &str) {
        let value = value.trim();
        let is_switch = SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word));
        if value.is_empty() || (is_switch && !self.is_strict) {
            return;
        }
        let start = spelling.as_bytes()[..spelling.len().min(START_LENGTH)].to_vec();
        if self.spellings.entry(start).or_default().insert(spelling) {
            self.searcher.take();
        }
    }

    pub fn has_distinctive_value_in(&self, text: &str) -> bool {
        let mut spellings = self.spellings.values().flatten();
        spellings.any(|spelling| spelling.len() >= DISTINCTIVE_LENGTH && text.contains(spelling))
    }

    pub fn mask(&self, text: &str) -> String {
        self.mask_from(text, 1)
    }

    /// Masks only the values of at least `shortest` bytes.
    pub fn mask_from(&self, text: &str, shortest: usize) -> String {
        let (mut masked, mut copied) = (String::new(), 0);
        for span in self.spans(text, shortest) {
            masked.push_str(&text[copied..span.start]);
            masked.push_str(MASK);
            copied = span.end;
        }
        masked + &text[copied..]
    }

    /// Where `text` has values of at least `shortest` bytes, in order. Those that overlap are joined.
    pub fn spans(&self, text: &str, shortest: usize) -> Vec<Range<usize>> {
        if self.spellings.is_empty() {
            return Vec::new();
        }
        let searcher = self.searcher.get_or_init(|| {
            let starts: Vec<Vec<u8>> = self.spellings.keys().cloned().collect();
            Some((AhoCorasick::new(&starts).ok()?, starts))
        });
        let Some((searcher, starts)) = searcher else {
            return std::iter::once(0..text.len()).collect();
        };
        let mut spans = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            for value in &self.spellings[&starts[found.pattern()]] {
                let start = found.start();
                let is_there = value.len() >= shortest && text[start..].starts_with(value);
                if is_there && self.is_telling(text, start, value) && !self.is_in_a_name(value) {
                    spans.push((start, start + value.len()));
                }
            }
        }
        spans.sort_unstable();
        let mut joined: Vec<Range<usize>> = Vec::new();
        for (start, end) in spans {
            match joined.last_mut() {
                Some(last) if start < last.end => last.end = last.end.max(end),
                _ => joined.push(start..end),
            }
        }
        joined
    }

    fn is_telling(&self, text: &str, start: usize, value: &str) -> bool {
        if value.len() >= DISTINCTIVE_LENGTH {
            true
        } else if value.len() >= WORD_LENGTH || self.is_strict {
            stands_alone(text, start, value)
        } else {
            text.trim() == value
        }
    }

    fn is_in_a_name(&self, value: &str) -> bool {
        self.names.iter().any(|name| {
            name.match_indices(value)
                .any(|(start, _)| stands_alone(name, start, value))
        })
    }
}

fn stands_alone(text: &str, start: usize, value: &str) -> bool {
    let mut neighbours = text[..start]
        .chars()
        .next_back()
        .into_iter()
        .chain(text[start + value.len()..].chars().next());
    !neighbours.any(char::is_alphanumeric)
}

/// Whether the name of a key or a variable says that its value is secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    SECRET_KEYS.iter().any(|word| name.contains(word))
}

/// What is secret about one line of a file. A kubeconfig's `apiVersion: v1` is not, and its `token` is.
fn secret_part(line: &str) -> Option<&str> {
    let line = line.trim();
    let entry = line.split_once(": ").or_else(|| {
        line.split_once('=')
            .filter(|(_, rest)| rest.contains(|c| c != '='))
    });
    match entry {
        Some((key, value)) => {
            let value = value.trim().trim_end_matches(',').trim_matches(['"', '\'']);
            let has_password = value.contains("://") && value.contains('@');
            let is_secret = has_password || is_secret_name(key);
            (is_secret && value.len() >= DISTINCTIVE_LENGTH).then_some(value)
        }
        None => (line.len() >= LINE_LENGTH && !line.ends_with(':')).then_some(line),
    }
}

/// Another object may hold it alone.
fn password_in_url(value: &str) -> Option<&str> {
    let (account, _) = value
        .lines()
        .next()?
        .split_once("://")?
        .1
        .rsplit_once('@')?;
    Some(account.split_once(':')?.1).filter(|password| password.len() >= DISTINCTIVE_LENGTH)
}

/// As Go's `%q`, in which the server echoes a value.
fn go_quote(text: &str) -> String {
    let spell = |c: char| match (c, u32::from(c)) {
        ('\x07', _) => r"\a".into(),
        ('\x0b', _) => r"\v".into(),
        ('"' | '\\' | '\n' | '\r' | '\t' | '\x08' | '\x0c', _) => escape(&c.to_string()),
        (_, code) if c.is_ascii_control() => format!(r"\x{code:02x}"),
        // Rust and Go agree on what cannot be printed, but for combining marks.
        (_, code @ 0x80..=0xffff) if format!("a{c}").escape_debug().count() > 2 => {
            format!(r"\u{code:04x}")
        }
        _ => c.to_string(),
    };
    text.chars().map(spell).collect()
}

fn escape(text: &str) -> String {
    unquoted(&Value::from(text).to_string())
}

/// Go's JSON escapes more than ours does.
fn go_escape(text: &str) -> String {
    unquoted(&to_go_json(&text.into()))
}

fn unquoted(json: &str) -> String {
    json[1..json.len() - 1].to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{jumble, seeded};

    fn knowing(values: &[&str]) -> Secrets {
        let mut secrets = Secrets::default();
        values.iter().for_each(|value| secrets.learn(value));
        secrets
    }

    #[test]
    fn a_value_is_masked_in_each_spelling() {
        let text = r#"a"<b> c a\"<b> c a\"\u003cb\u003e c a\\\"\\u003cb\\u003e c YSI8Yj4gYw== a%22%3Cb%3E%20c"#;
        assert_eq!(knowing(&["a\"<b> c"]).mask(text), "*** *** *** *** *** ***");
    }

    #[test]
    fn short_values_switches_and_names_shred_nothing() {
        let mut secrets = knowing(&["1", "true", "4711", "shop", "x9z"]);
        secrets.learn_name("shop-web");
        assert_eq!(
            secrets.mask("shop: nginx:1.25 is true, 47110, pin 4711"),
            "shop: nginx:1.25 is true, 47110, pin ***"
        );
        assert_eq!(secrets.mask("x9z"), "***");
    }

    #[test]
    fn the_secret_lines_of_a_file_are_masked_on_their_own() {
        let secrets = knowing(&[
            "apiVersion: v1\nusers:\n  token: \"abc.def\"\nPASSWORD=s3cret\nQUJDREVGR0hJSg==\n",
        ]);
        assert_eq!(
            secrets.mask("apiVersion: v1 abc.def s3cret QUJDREVGR0hJSg=="),
            "apiVersion: v1 *** *** ***"
        );
    }

    const LETTERS: [&str; 6] = ["a", "b", "é", "\"", "\\", "-"];

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn no_value_survives_in_any_text(
            long in jumble(&LETTERS, 6..=50),
            short in jumble(&LETTERS, 6..=8),
            before in jumble(&LETTERS, 0..=8),
            between in jumble(&LETTERS, 0..=2),
        ) {
            let masked = knowing(&[&long, &short]).mask(&format!("{before}{long}{between}{short}{long}"));
            prop_assert!(!masked.contains(&long) && !masked.contains(&short), "{}", masked);
        }
    }
}
