//! Base64, digests and JSON.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gotmpl::Value;
use sha2::{Digest, Sha256};

use super::Function;
use super::arguments::{texts, values};
use crate::capi::topology::gotemplate::values::{to_go, to_json};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("b64enc", |a| {
        texts(a).map(|[text]| STANDARD.encode(text).into())
    }),
    ("b64dec", |a| {
        texts(a).and_then(|[text]| Ok(String::from_utf8(STANDARD.decode(text)?)?.into()))
    }),
    ("sha256sum", |a| {
        texts(a).map(|[text]| hex::encode(Sha256::digest(text)).into())
    }),
    ("toJson", to_safe_json),
    ("mustToJson", to_safe_json),
    ("toRawJson", |a| {
        values(a).map(|[value]| to_json(value).to_string().into())
    }),
    ("toPrettyJson", |a| {
        values(a).map(|[value]| escape_markup(&format!("{:#}", to_json(value))))
    }),
    ("fromJson", |a| {
        texts(a).map(|[text]| to_go(&serde_json::from_str(text).unwrap_or_default()))
    }),
];

fn to_safe_json(arguments: &[Value]) -> Result<Value> {
    values(arguments).map(|[value]| escape_markup(&to_json(value).to_string()))
}

fn escape_markup(json: &str) -> Value {
    json.replace('<', r"\u003c")
        .replace('>', r"\u003e")
        .replace('&', r"\u0026")
        .into()
}
