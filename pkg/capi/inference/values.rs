//! Chooses the values that would render what the live objects have. Nothing here does any I/O.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::{self, NAME};
use super::pattern::{self, ANY, OWN};
use super::{Live, Shape, Use, VariableUses};
use crate::capi::api::IDENTITY;
use crate::capi::variables::Values;

#[derive(Default)]
pub struct Inferred {
    pub values: Values,
    /// The names of those that were read out of a longer text.
    pub from_text: BTreeSet<String>,
    pub doubts: Vec<Doubt>,
}

/// A variable whose value the live objects do not tell, although they may depend on it.
pub struct Doubt {
    pub name: String,
    /// The live object that no value explains, if there is one to point at.
    pub object: Option<Value>,
}

/// A use of a variable, and the live texts of which one should be its result.
type Evidence<'a> = (&'a Use, Vec<String>);

impl VariableUses<'_> {
    /// A variable that only fills whole fields gets a value if it is among `wanted`. `is_foreign` says that someone
    /// else rendered the text, so that a list item which is not found may be there under another value.
    pub fn infer(&self, wanted: &[String], is_foreign: bool) -> Inferred {
        let mut inferred = Inferred::default();
        for name in &self.names {
            if wanted.contains(name) || self.uses_of(name).any(|at| at.shape != Shape::Whole) {
                inferred
                    .values
                    .extend(self.whole_value(name).map(|value| (name.clone(), value)));
            }
        }
        let others = self
            .text
            .variables()
            .into_iter()
            .map(|variable| variable.name);
        let others: Vec<String> = others
            .filter(|name| !IDENTITY.contains(&name.as_str()))
            .collect();
        let mut explained = Vec::new();
        for name in &self.names {
            let evidence: Vec<Evidence> = self
                .uses_of(name)
                .filter_map(|at| self.evidence(at, is_foreign))
                .collect();
            let has_value = inferred.values.contains_key(name);
            let Some((first, _)) = evidence.first() else {
                // An object that was not found may exist under another name.
                let is_in_a_name = self.uses_of(name).any(|at| at.pointer == NAME);
                if self.untraceable.contains(name) || (is_in_a_name && !has_value) {
                    inferred.doubts.push(Doubt {
                        name: name.clone(),
                        object: None,
                    });
                }
                continue;
            };
            let first: &Use = first;
            if self
                .disagreement(&evidence, &inferred.values, &[])
                .is_none()
            {
                continue;
            }
            // First with the other variables as they are, then with any values for the unknown ones, then for all.
            let unknowns: [&[String]; 3] = [&[], &self.names, &others];
            let mut captured = unknowns
                .iter()
                .map(|unknown| self.captures(&evidence, &inferred.values, unknown));
            let captured = captured
                .find(|values| !values.is_empty())
                .unwrap_or_default();
            let fits = |value: &&String| {
                let mut values = inferred.values.clone();
                values.insert(name.clone(), (*value).clone());
                unknowns
                    .iter()
                    .any(|unknown| self.disagreement(&evidence, &values, unknown).is_none())
            };
            match captured.iter().filter(fits).collect::<Vec<_>>()[..] {
                [only] => {
                    inferred.values.insert(name.clone(), only.clone());
                    inferred.from_text.insert(name.clone());
                    explained.push(evidence);
                }
                // The text is another by now, and a whole field has told the value.
                [] if captured.is_empty() && has_value => {}
                [] => explained.push(evidence),
                _ => inferred.doubts.push(self.doubt(first)),
            }
        }
        // Values that fit one by one must also fit together.
        let given: Vec<String> = others
            .into_iter()
            .filter(|name| !self.names.contains(name))
            .collect();
        for evidence in explained {
            let disagreement =
                |unknown: &[String]| self.disagreement(&evidence, &inferred.values, unknown);
            if let Some(at) = disagreement(&[]).and_then(|_| disagreement(&given)) {
                inferred.doubts.push(self.doubt(at));
            }
        }
        for Doubt { name, .. } in &inferred.doubts {
            if inferred.from_text.remove(name) {
                inferred.values.remove(name);
            }
        }
        inferred
    }

    fn whole_value(&self, name: &str) -> Option<String> {
        self.uses_of(name)
            .find_map(|at| match (at.shape, self.counterpart(at)) {
                (Shape::Whole, Live::Has(value)) => Some(at.shape.text_of(&value)),
                _ => None,
            })
    }

    fn evidence<'a>(&self, at: &'a Use, is_foreign: bool) -> Option<Evidence<'a>> {
        let live = self.live.get(&at.position)?;
        let exact = match (at.shape, self.counterpart(at)) {
            (Shape::Whole, Live::New) if is_foreign => None,
            (Shape::Whole, _) => return None,
            (_, Live::Has(value)) => Some(at.shape.text_of(&value)),
            (_, Live::Unset | Live::New) => None,
        };
        let texts: Vec<String> = match exact {
            Some(text) if !pattern::captures(&at.marked, &text).is_empty() => vec![text],
            _ => fields::lookalikes(self.object(at), live, &at.pointer)
                .iter()
                .map(|it| at.shape.text_of(it))
                .collect(),
        };
        (!texts.is_empty()).then_some((at, texts))
    }

    /// The texts of one variable's fields under `values`, with a marker for each other variable that is `unknown`.
    fn render(
        &self,
        evidence: &[Evidence],
        values: &Values,
        unknown: &[String],
        is_marked: bool,
    ) -> Vec<Option<String>> {
        let Some((Use { name, .. }, _)) = evidence.first() else {
            return Vec::new();
        };
        let mut values = values.clone();
        values.extend(
            unknown
                .iter()
                .filter(|other| *other != name)
                .map(|other| (other.clone(), ANY.into())),
        );
        if is_marked {
            values.insert(name.clone(), OWN.into());
        }
        let objects = self.sketch_with(&values);
        let text = |at: &Use| {
            Some(
                at.shape
                    .text_of(objects.get(at.position)?.pointer(&at.pointer)?),
            )
        };
        evidence.iter().map(|(at, _)| text(at)).collect()
    }

    fn captures(
        &self,
        evidence: &[Evidence],
        values: &Values,
        unknown: &[String],
    ) -> BTreeSet<String> {
        let mut found = BTreeSet::new();
        for ((_, texts), marked) in evidence
            .iter()
            .zip(self.render(evidence, values, unknown, true))
        {
            let Some(marked) = marked else { continue };
            found.extend(
                texts
                    .iter()
                    .flat_map(|live| pattern::captures(&marked, live)),
            );
        }
        found
    }

    /// The first field that `values` would change.
    fn disagreement<'a>(
        &self,
        evidence: &[Evidence<'a>],
        values: &Values,
        unknown: &[String],
    ) -> Option<&'a Use> {
        let [rendered, marked] =
            [false, true].map(|is_marked| self.render(evidence, values, unknown, is_marked));
        for ((at, texts), (rendered, marked)) in
            evidence.iter().zip(rendered.into_iter().zip(marked))
        {
            let (Some(rendered), Some(marked)) = (rendered, marked) else {
                return Some(at);
            };
            if !texts
                .iter()
                .any(|live| pattern::agrees(&rendered, &marked, live))
            {
                return Some(at);
            }
        }
        None
    }

    fn doubt(&self, at: &Use) -> Doubt {
        Doubt {
            name: at.name.clone(),
            object: self.live.get(&at.position).cloned(),
        }
    }
}
