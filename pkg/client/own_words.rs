//! What the server or kubectl says by itself, apart from what it repeats of the user's object.

use crate::object::echo;

/// A message in which every quotation is `""`, and from which echoed objects are cut.
#[derive(Clone, Debug, Default)]
pub struct OwnWords(Box<str>);

impl OwnWords {
    pub fn of(message: &str) -> Self {
        // In this order, since a quotation may hold the words that lead an echo.
        Self(echo::cut(&without_quotations(message)).into())
    }

    pub fn has(&self, phrase: &str) -> bool {
        self.0.contains(phrase)
    }

    pub fn has_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.has(phrase))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Go's `%q` and its JSON escape line breaks, so a quotation ends with its line at the latest.
fn without_quotations(text: &str) -> String {
    let mut kept = String::new();
    let (mut is_quoted, mut is_escaped) = (false, false);
    for c in text.chars() {
        match c {
            '\n' => {
                kept.push(c);
                (is_quoted, is_escaped) = (false, false);
            }
            _ if is_escaped => is_escaped = false,
            '\\' if is_quoted => is_escaped = true,
            '"' if is_quoted => is_quoted = false,
            '"' => {
                kept.push_str("\"\"");
                is_quoted = true;
            }
            _ if is_quoted => {}
            _ => kept.push(c),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{jumble, samples};

    #[test]
    fn no_quoted_or_echoed_text_is_left_whatever_it_holds() {
        let pieces = [
            "\"",
            "\\",
            "\n",
            "EOF",
            "{",
            "}",
            "]",
            ": ",
            "é",
            "Invalid value: ",
        ];
        for text in samples(jumble(&pieces, 0..=7), 2000) {
            for value in [json!(text), json!({"data": {"script": text}})] {
                let words = OwnWords::of(&format!("a: Invalid value: {value}: too long"));
                assert!(!words.has("EOF"), "{value}: {words:?}");
                assert!(words.has(": too long"), "{value}: {words:?}");
            }
        }
    }

    #[test]
    fn a_stray_quote_hides_only_the_rest_of_its_line() {
        let words = OwnWords::of("a 3\" disk\nconnection refused");
        assert_eq!(words.as_str(), "a 3\"\"\nconnection refused");
    }
}
