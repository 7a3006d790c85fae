//! The four answers to "is it ready?".

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// Its status gives no sign either way. That does not hold a step, and is never called ready.
    Unknown,
    /// Not yet, and why.
    Waiting(String),
    /// It never will be without help.
    Failed(String),
}

impl Readiness {
    /// Why the object holds a step, if it does.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Ready | Self::Unknown => None,
            Self::Waiting(reason) | Self::Failed(reason) => Some(reason),
        }
    }

    /// What two signs say together: the worse one, or the first of two alike. Any sign outweighs none.
    pub(super) fn and(self, other: Self) -> Self {
        let weight = |sign: &Self| match sign {
            Self::Unknown => 0,
            Self::Ready => 1,
            Self::Waiting(_) => 2,
            Self::Failed(_) => 3,
        };
        if weight(&other) > weight(&self) {
            other
        } else {
            self
        }
    }

    pub(super) fn of_all(signs: impl IntoIterator<Item = Self>) -> Self {
        signs.into_iter().fold(Self::Unknown, Self::and)
    }
}
