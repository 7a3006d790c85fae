//! JSON as Go writes it.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

/// Compact JSON as Go writes it, and so as kubectl writes the last-applied annotation, less its final newline.
pub fn to_go_json(value: &Value) -> String {
    let mut out = Vec::new();
    // Neither a `Value` nor a `Vec` can make it fail.
    _ = value.serialize(&mut Serializer::with_formatter(&mut out, GoFormatter));
    String::from_utf8(out).unwrap_or_default()
}

struct GoFormatter;

impl Formatter for GoFormatter {
    /// Go escapes what is unsafe in HTML.
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut written = 0;
        for (start, found) in text.match_indices(['<', '>', '&', '\u{2028}', '\u{2029}']) {
            out.write_all(&text.as_bytes()[written..start])?;
            for unit in found.encode_utf16() {
                write!(out, "\\u{unit:04x}")?;
            }
            written = start + found.len();
        }
        out.write_all(&text.as_bytes()[written..])
    }

    /// kubectl holds a number as an `i64` or else an `f64`.
    fn write_u64<W: ?Sized + Write>(&mut self, out: &mut W, number: u64) -> io::Result<()> {
        match i64::try_from(number) {
            Ok(integer) => self.write_i64(out, integer),
            Err(_) => self.write_f64(out, number as f64),
        }
    }

    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, float: f64) -> io::Result<()> {
        if float.abs() >= 1e21 {
            out.write_all(format!("{float:e}").replace('e', "e+").as_bytes())
        } else if float != 0.0 && float.abs() < 1e-6 {
            write!(out, "{float:e}")
        } else {
            write!(out, "{float}")
        }
    }
}
