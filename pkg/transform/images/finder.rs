//! Goes through an object of any kind, and the files that it embeds, for references to images.

use serde_json::Value;

use super::lines;
use super::mention::{Certainty, ImageSpot, Mention, is_image_key};
use super::packing::Unpacked;
use super::splice::{self, Splice, spliced};
use crate::object::Fields;
use crate::yaml::Outline;

/// What selects, names or describes. Much of it cannot be changed once it is set.
const PASSED_OVER: [&str; 14] = [
    "affinity",
    "description",
    "example",
    "labels",
    "matchExpressions",
    "matchLabels",
    "resourceNames",
    "roleRef",
    "selector",
    "status",
    "subjects",
    "taints",
    "tolerations",
    "volumeClaimTemplates",
];
/// The mixin's own Secrets hold values as they were given, for later runs.
const RECORD_TYPE: &str = "kubernetes.porter.sh/";
/// Texts within texts.
const DEEPEST: usize = 8;

/// Gives what a reference is to become, if anything else.
type Visitor<'a> = &'a mut dyn FnMut(&Mention) -> Option<String>;

/// The changes to each text of an outline, by its position.
type Changes = Vec<(usize, Vec<Splice>)>;

/// The images that `object` uses, as written.
pub fn used_by(object: &Value) -> Vec<String> {
    let mut found = Vec::new();
    changes(object, &mut |mention| {
        if mention.certainty >= Certainty::Likely && !mention.text.is_empty() {
            found.push(mention.text.to_owned());
        }
        None
    });
    found
}

/// Changes nothing but the references themselves.
pub fn rewrite(object: &mut Value, visitor: Visitor) {
    let changes = changes(object, visitor);
    if changes.is_empty() {
        return;
    }
    let mut texts = Outline::texts_mut(object);
    for (position, splices) in changes {
        *texts[position] = spliced(texts[position], &splices);
    }
}

fn changes(object: &Value, visitor: Visitor) -> Changes {
    let mut changes = Changes::new();
    if !(object.is_secret() && object.text("/type").starts_with(RECORD_TYPE)) {
        Finder { visitor }.node(&Outline::of(object), ImageSpot::default(), &mut changes);
    }
    changes
}

struct Finder<'a> {
    visitor: Visitor<'a>,
}

impl Finder<'_> {
    fn node(&mut self, node: &Outline, spot: ImageSpot, changes: &mut Changes) {
        match node {
            Outline::Text(text, position) => {
                let splices = if spot.is_base64 {
                    Vec::from_iter(self.base64(text, spot))
                } else {
                    self.text(text, spot)
                };
                if !splices.is_empty() {
                    changes.push((*position, splices));
                }
            }
            Outline::List(items) => {
                let mut before = "";
                for item in items {
                    let is_flags_value = before.starts_with('-') && is_image_key(before);
                    let is_flags_value = is_flags_value && !before.contains('=');
                    let spot = if is_flags_value {
                        spot.under(before)
                    } else {
                        spot
                    };
                    self.node(item, spot, changes);
                    before = item.as_text();
                }
            }
            Outline::Map(entries) => {
                for (key, value) in entries {
                    if let Some(spot) = spot_of(node, key, spot) {
                        self.node(value, spot, changes);
                    }
                }
            }
            Outline::Other => {}
        }
    }

    fn base64(&mut self, encoded: &str, spot: ImageSpot) -> Option<Splice> {
        let unpacked = Unpacked::from_base64(encoded)?;
        let is_base64 = false;
        let splices = self.text(&unpacked.text, ImageSpot { is_base64, ..spot });
        if splices.is_empty() {
            return None;
        }
        Some(Splice {
            range: 0..encoded.trim_end().len(),
            text: unpacked.repack(&spliced(&unpacked.text, &splices))?,
        })
    }

    fn text(&mut self, text: &str, spot: ImageSpot) -> Vec<Splice> {
        let trimmed = text.trim();
        if !trimmed.contains(|c: char| c.is_whitespace() || "=,\"".contains(c)) {
            let start = text.len() - text.trim_start().len();
            return Vec::from_iter(self.word(trimmed, spot).map(|it| it.shifted(start)));
        }
        let is_document = trimmed.contains('\n') || trimmed.starts_with(['{', '[']);
        if !is_document || spot.depth == DEEPEST {
            return self.lines(text, spot);
        }
        let (mut splices, depth) = (Vec::new(), spot.depth + 1);
        for (start, document) in documents(text) {
            let found = self.document(document, ImageSpot { depth, ..spot });
            splices.extend(found.into_iter().map(|it| it.shifted(start)));
        }
        splices
    }

    fn document(&mut self, document: &str, spot: ImageSpot) -> Vec<Splice> {
        let Some((outline, spans)) = Outline::parse(document) else {
            return self.lines(document, spot);
        };
        let mut changes = Changes::new();
        self.node(&outline, spot, &mut changes);
        let located = changes
            .into_iter()
            .flat_map(|(at, splices)| splice::in_document(document, &spans[at], splices));
        located.collect()
    }

    fn lines(&mut self, text: &str, spot: ImageSpot) -> Vec<Splice> {
        let mut splices = Vec::new();
        for value in lines::values(text) {
            let spot = value.key.map_or(spot, |key| spot.under(key));
            let splice = self.word(&text[value.range.clone()], spot);
            splices.extend(splice.map(|it| it.shifted(value.range.start)));
        }
        splices
    }

    fn word(&mut self, word: &str, spot: ImageSpot) -> Option<Splice> {
        let text = (self.visitor)(&spot.mention(word)?)?;
        let range = 0..word.len();
        (text != word).then_some(Splice { range, text })
    }
}

/// Where the value of `key` stands in `map`, which is at `spot`. None if it is to be left alone.
fn spot_of<'a>(map: &'a Outline, key: &'a str, spot: ImageSpot<'a>) -> Option<ImageSpot<'a>> {
    let is_left_alone = match spot.key {
        "metadata" => key != "annotations",
        "annotations" => !is_image_key(key),
        "data" | "stringData" | "binaryData" => false,
        _ => PASSED_OVER.contains(&key) || key.ends_with("Selector"),
    };
    if is_left_alone {
        return None;
    }
    let beside = |key| map.get(key).map_or("", Outline::as_text);
    let meaning = match key {
        // Of a variable, or of a JSON patch.
        "value" if !beside("name").is_empty() => beside("name"),
        "value" => beside("path").rsplit('/').next().unwrap_or_default(),
        // Of a property in a schema.
        "default" | "enum" => spot.key,
        _ => key,
    };
    let is_secret = beside("kind") == "Secret";
    let is_base64 = match key {
        "data" if is_secret => true,
        "binaryData" => true,
        "content" => ["base64", "b64"]
            .iter()
            .any(|it| beside("encoding").ends_with(it)),
        _ => false,
    };
    let tags = ["tag", "imageTag", "version", "digest"];
    Some(ImageSpot {
        has_tag_beside: tags.iter().any(|key| map.get(key).is_some()),
        is_secret: spot.is_secret || is_secret,
        is_base64: spot.is_base64 || is_base64,
        ..spot.under(meaning)
    })
}

/// Each with its start. They are read one by one, since some may be templates.
fn documents(text: &str) -> Vec<(usize, &str)> {
    let mut start = text.len() - text.trim_start_matches('\u{FEFF}').len();
    let mut documents = Vec::new();
    let separators = text.match_indices("\n---").map(|(at, _)| at + 1);
    for end in separators.chain([text.len()]) {
        documents.push((start, &text[start..end]));
        start = end;
    }
    documents
}
