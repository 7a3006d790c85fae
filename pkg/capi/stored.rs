//! A versioned record that the mixin keeps, as JSON, in an object of a cluster.
//!
//! Released formats differ in where they put the version. Each is written to the byte as it always was, so that a
//! record which has not changed causes no write.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::object::{Fields, FieldsMut};

/// How a `T` is kept in the object that holds it.
pub struct StoredRecord<T> {
    slot: RecordSlot,
    mark: VersionMark,
    pub version: u64,
    content: PhantomData<fn() -> T>,
}

/// Where an object holds a text.
#[derive(Clone, Copy)]
pub enum RecordSlot {
    SecretKey(&'static str),
    ConfigMapKey(&'static str),
    Annotation(&'static str),
}

/// Where a record tells its format's version.
#[derive(Clone, Copy)]
pub enum VersionMark {
    /// A field ahead of the content's own, which keep their order.
    FirstField(&'static str),
    /// A field among the content's own, with all keys in alphabetical order.
    SortedField(&'static str),
    /// A text of its own.
    Beside(RecordSlot),
}

/// It has none of the parser's words, which could quote a secret value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreadableRecord {
    NoVersion,
    OtherVersion(u64),
    Damaged,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    #[serde(flatten)]
    version: BTreeMap<&'static str, u64>,
    #[serde(flatten)]
    content: &'a T,
}

impl<T: Serialize + DeserializeOwned> StoredRecord<T> {
    pub const fn new(slot: RecordSlot, mark: VersionMark, version: u64) -> Self {
        Self {
            slot,
            mark,
            version,
            content: PhantomData,
        }
    }

    pub fn read(&self, holder: &Value) -> Result<T, UnreadableRecord> {
        let content = self.slot.json_in(holder);
        let version = match self.mark {
            VersionMark::FirstField(name) | VersionMark::SortedField(name) => {
                content[name].as_u64()
            }
            VersionMark::Beside(slot) => slot.json_in(holder).as_u64(),
        };
        match version {
            None => Err(UnreadableRecord::NoVersion),
            Some(other) if other != self.version => Err(UnreadableRecord::OtherVersion(other)),
            Some(_) => serde_json::from_value(content).or(Err(UnreadableRecord::Damaged)),
        }
    }

    /// Puts `content` into `holder`, which is an object or a patch to one. Sends nothing.
    pub fn write(&self, content: &T, holder: &mut Value) -> serde_json::Result<()> {
        let versioned = |name| Versioned {
            version: BTreeMap::from([(name, self.version)]),
            content,
        };
        let text = match self.mark {
            VersionMark::FirstField(name) => serde_json::to_string(&versioned(name))?,
            VersionMark::SortedField(name) => serde_json::to_value(versioned(name))?.to_string(),
            VersionMark::Beside(slot) => {
                slot.fill(holder, self.version.to_string());
                serde_json::to_string(content)?
            }
        };
        self.slot.fill(holder, text);
        Ok(())
    }
}

impl RecordSlot {
    /// Null when it is absent, or not JSON.
    fn json_in(self, holder: &Value) -> Value {
        let bytes = match self {
            Self::SecretKey(key) => BASE64_STANDARD
                .decode(holder["data"][key].text(""))
                .unwrap_or_default(),
            Self::ConfigMapKey(key) => holder["data"][key].text("").into(),
            Self::Annotation(key) => holder.annotation(key).unwrap_or_default().into(),
        };
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn fill(self, holder: &mut Value, text: String) {
        let (key, text) = match self {
            Self::SecretKey(key) => (key, BASE64_STANDARD.encode(text)),
            Self::ConfigMapKey(key) => (key, text),
            Self::Annotation(key) => return holder.set_annotation(key, &text),
        };
        holder.map_at(&["data"]).insert(key.into(), text.into());
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Content {
        text: String,
    }

    fn formats(version: u64) -> Vec<StoredRecord<Content>> {
        let marks = [
            VersionMark::FirstField("format"),
            VersionMark::SortedField("version"),
            VersionMark::Beside(RecordSlot::SecretKey("version")),
        ];
        let slots = [
            RecordSlot::SecretKey("a"),
            RecordSlot::ConfigMapKey("a"),
            RecordSlot::Annotation("a"),
        ];
        let with_each_mark = |slot| marks.map(|mark| StoredRecord::new(slot, mark, version));
        slots.into_iter().flat_map(with_each_mark).collect()
    }

    #[test]
    fn what_is_written_is_read_back_by_its_own_version_alone() {
        for text in crate::testing::samples("[\\x00-\u{2030}]{0,20}", 50) {
            let content = Content { text };
            for (newer, older) in formats(2).iter().zip(formats(1)) {
                let mut holder = json!({});
                newer.write(&content, &mut holder).unwrap();
                assert_eq!(newer.read(&holder).as_ref(), Ok(&content));
                assert_eq!(older.read(&holder), Err(UnreadableRecord::OtherVersion(2)));
            }
        }
    }

    #[test]
    fn an_object_with_no_record_has_no_version() {
        let holders = [
            json!(null),
            json!({"data": []}),
            json!({"data": {"a": "[1", "version": "%"}}),
        ];
        for format in formats(1) {
            for holder in &holders {
                assert_eq!(format.read(holder), Err(UnreadableRecord::NoVersion));
            }
        }
    }

    #[test]
    fn content_of_another_shape_is_damaged() {
        let format = StoredRecord::<Content>::new(
            RecordSlot::ConfigMapKey("a"),
            VersionMark::FirstField("format"),
            1,
        );
        let holder = json!({"data": {"a": r#"{"format":1,"text":7}"#}});
        assert_eq!(format.read(&holder), Err(UnreadableRecord::Damaged));
    }
}
