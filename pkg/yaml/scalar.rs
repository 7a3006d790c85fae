//! What an unquoted YAML scalar means to kubectl: YAML 1.1, then a trip through JSON.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use regex::Regex;
use serde_json::Value;

use crate::error::Problem;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Scalar {
    pub fn plain(text: &str) -> Self {
        Self::other_than_text(text).unwrap_or_else(|| Self::Text(text.into()))
    }

    pub fn other_than_text(text: &str) -> Option<Self> {
        Some(match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => return number(text),
        })
    }

    /// A scalar under the standard tag `!!name`. A tag that kubectl does not know leaves text.
    pub fn tagged(name: &str, text: &str) -> Result<Self> {
        Ok(match (name, Self::plain(text)) {
            ("binary", _) => {
                let bytes = BASE64.decode(text.replace(['\r', '\n'], ""));
                Self::Text(text_of(
                    &bytes.ok().context("a `!!binary` value is not base64")?,
                ))
            }
            ("float", Self::Integer(integer)) => Self::Float(integer as f64),
            ("null", fits @ Self::Null)
            | ("bool", fits @ Self::Bool(_))
            | ("int", fits @ Self::Integer(_))
            | ("float", fits @ Self::Float(_)) => fits,
            ("null" | "bool" | "int" | "float", _) => {
                bail!("the value does not fit its tag `!!{name}`")
            }
            _ => Self::Text(text.into()),
        })
    }

    pub fn into_value(self) -> Result<Value> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(integer) => {
                i64::try_from(integer).map_or_else(|_| (integer as f64).into(), Value::from)
            }
            Self::Float(float) if float.is_finite() => from_float(float),
            Self::Float(_) => bail!(
                Problem::new("JSON has no infinity and no NaN").hint("put the value in quotes")
            ),
            Self::Text(text) => text.into(),
        })
    }

    pub fn into_key(self) -> Result<String> {
        Ok(match self {
            Self::Null => {
                bail!(Problem::new("a key is empty or null").hint("put the key in quotes"))
            }
            Self::Bool(value) => value.to_string(),
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => float_key(float as f32),
            Self::Text(text) => text,
        })
    }
}

/// A whole number is an integer, however it was written.
pub fn from_float(float: f64) -> Value {
    if float.fract() == 0.0
        && let Ok(whole) = float.to_string().parse::<i64>()
    {
        return whole.into();
    }
    float.into()
}

fn number(text: &str) -> Option<Scalar> {
    static FRACTION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^\.[0-9](_?[0-9])*([eE][-+]?[0-9](_?[0-9])*)?$").ok());
    match text.as_bytes().first()? {
        b'0'..=b'9' | b'+' | b'-' => {}
        // Only after a leading dot must underscores stand between digits.
        b'.' if FRACTION.as_ref()?.is_match(text) => {}
        _ => return None,
    }
    let text = text.replace('_', "");
    integer(&text).map(Scalar::Integer).or_else(|| {
        text.parse()
            .ok()
            .filter(|float: &f64| float.is_finite())
            .map(Scalar::Float)
    })
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return i64::from_str_radix(text.strip_prefix("0b")?, 2)
            .ok()
            .map(i128::from);
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    };
    (unsigned == text || i64::try_from(value).is_ok()).then_some(value)
}

/// kubectl spells a key that is a number with single precision, as Go's `%g` does.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((_, -4..=5)) => float.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if float.is_nan() => ".nan".into(),
        None => scientific.replace("inf", ".inf"),
    }
}

/// One U+FFFD for each invalid byte, where `from_utf8_lossy` gives one for a run of them.
fn text_of(bytes: &[u8]) -> String {
    bytes
        .utf8_chunks()
        .map(|chunk| chunk.valid().to_owned() + &"\u{FFFD}".repeat(chunk.invalid().len()))
        .collect()
}
