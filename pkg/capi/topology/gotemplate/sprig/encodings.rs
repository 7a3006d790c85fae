//! Base64 and base32, digests and JSON.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use data_encoding::BASE32;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use sha2::{Digest, Sha256, Sha512};

use super::Function;
use super::arguments::{Value, texts, values};
use crate::capi::topology::gotemplate::values::{to_go, to_json};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("b64enc", |a| {
        texts(a).map(|[text]| STANDARD.encode(text).into())
    }),
    ("b64dec", |a| {
        texts(a).and_then(|[text]| Ok(String::from_utf8(STANDARD.decode(text)?)?.into()))
    }),
    ("b32enc", |a| {
        texts(a).map(|[text]| BASE32.encode(text.as_bytes()).into())
    }),
    ("b32dec", |a| {
        let [text] = texts(a)?;
        let bytes = BASE32
            .decode(text.as_bytes())
            .ok()
            .context("it is not base32")?;
        Ok(String::from_utf8(bytes)?.into())
    }),
    ("adler32sum", |a| {
        texts(a).map(|[text]| adler2::adler32_slice(text.as_bytes()).to_string().into())
    }),
    ("sha1sum", |a| {
        texts(a)
            .map(|[text]| hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, text.as_bytes())).into())
    }),
    ("sha512sum", |a| {
        texts(a).map(|[text]| hex::encode(Sha512::digest(text)).into())
    }),
    ("sha256sum", |a| {
        texts(a).map(|[text]| hex::encode(Sha256::digest(text)).into())
    }),
    ("toJson", to_safe_json),
    ("toRawJson", |a| {
        values(a).map(|[value]| to_json(value).to_string().into())
    }),
    ("toPrettyJson", |a| {
        values(a).map(|[value]| escape_markup(&format!("{:#}", to_json(value))))
    }),
    ("fromJson", |a| {
        texts(a).map(|[text]| to_go(&serde_json::from_str(text).unwrap_or_default()))
    }),
    ("mustFromJson", |a| {
        texts(a).and_then(|[text]| Ok(to_go(&serde_json::from_str(text)?)))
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
