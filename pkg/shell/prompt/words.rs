//! Splits a line into commands, and those into words. Nothing is expanded.

use anyhow::{Context, Result, bail};

use crate::error::Problem;

/// Commands end at `;`, `&&` or a line's end. The first that fails stops the rest, so the three mean the same.
pub fn commands_in(text: &str) -> Result<Vec<Vec<String>>> {
    let (mut parts, mut quote) = (vec![String::new()], None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let Some(part) = parts.last_mut() else { break };
        match (quote, character) {
            (None | Some('"'), '\\') => part.extend([character].into_iter().chain(characters.next())),
            (None, '#') if part.chars().next_back().is_none_or(char::is_whitespace) => {
                while characters.next_if(|next| *next != '\n').is_some() {}
            }
            (None, ';' | '\n' | '\r') => parts.push(String::new()),
            (None, '&') if characters.next_if_eq(&'&').is_some() => parts.push(String::new()),
            (None, '|' | '<' | '>' | '&') => bail!(
                Problem::new(format!("this shell has no `{character}`"))
                    .hint("in your own shell, use `kubernetes shell -c COMMAND`, or `kubernetes mount FOLDER`")
            ),
            _ => {
                part.push(character);
                match quote {
                    None if matches!(character, '\'' | '"') => quote = Some(character),
                    Some(open) if open == character => quote = None,
                    _ => {}
                }
            }
        }
    }
    let commands: Option<Vec<Vec<String>>> = parts.iter().map(|part| shlex::split(part)).collect();
    let mut commands = commands.context("a quote is not closed")?;
    commands.retain(|words| !words.is_empty());
    Ok(commands)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{jumble, seeded};

    #[test]
    fn separators_and_comments_count_only_outside_quotes() {
        let commands = commands_in("cd aws&&ls 'a;b' # it's; not run\r\n;cat \"#\\\"|\"").unwrap();
        assert_eq!(commands, [["cd", "aws"], ["ls", "a;b"], ["cat", "#\"|"]]);
        assert!(commands_in("ls | wc").is_err());
        assert!(commands_in("ls 'open").is_err());
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn quoted_words_come_back_as_they_were(
            words in prop::collection::vec(jumble(&["a", " ", ";", "&", "|", "#", "'", "\"", "\\", "\n", "é"], 0..=5), 1..4),
        ) {
            let line = shlex::try_join(words.iter().map(String::as_str)).unwrap();
            prop_assert_eq!(commands_in(&format!("{line}; {line}")).unwrap(), [words.clone(), words]);
        }
    }
}
