//! What went wrong, with the way out.

use std::fmt;

use serde::Serialize;

/// An error or a warning that the user can act on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
pub struct Problem {
    pub message: String,
    pub hints: Vec<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hints: Vec::new(),
        }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// The causes of `error` as one message, with the hints of all of them.
    pub fn of(error: &anyhow::Error) -> Self {
        // A context is not among the causes by its own type.
        let context = error.downcast_ref::<Self>();
        let (mut messages, mut hints) = (Vec::new(), Vec::new());
        for cause in error.chain() {
            let text = cause.to_string();
            let context = context.filter(|problem| problem.to_string() == text);
            match cause.downcast_ref::<Self>().or(context) {
                Some(problem) => {
                    messages.push(problem.message.clone());
                    hints.extend_from_slice(&problem.hints);
                }
                None => messages.push(text),
            }
        }
        Self {
            message: messages.join(": "),
            hints,
        }
    }

    /// With `context` and a colon ahead of the message.
    pub fn within(self, context: impl fmt::Display) -> Self {
        self.after(&format!("{context}: "))
    }

    /// With `lead` ahead of the message.
    pub fn after(self, lead: &str) -> Self {
        Self {
            message: format!("{lead}{}", self.message),
            ..self
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hints
            .iter()
            .try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<fmt::Arguments<'_>> for Problem {
    fn from(message: fmt::Arguments<'_>) -> Self {
        Self::new(message.to_string())
    }
}

#[cfg(test)]
mod tests {
    use anyhow::Context;

    use super::*;

    #[test]
    fn a_hint_is_found_under_any_context() {
        let problem = || Problem::new("it is empty").hint("fill it");
        let wrapped = anyhow::Error::new(problem()).context("`app.yaml`");
        assert_eq!(Problem::of(&wrapped), problem().within("`app.yaml`"));
        let absent = None::<()>.with_context(problem).context("`app.yaml`");
        assert_eq!(Problem::of(&absent.unwrap_err()), Problem::of(&wrapped));
    }
}
