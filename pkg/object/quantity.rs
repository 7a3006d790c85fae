//! Amounts such as `500m` and `1Gi`, which the server respells.

use serde_json::Value;

const DECIMAL: [(&str, i32); 10] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("", 0),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];
const BINARY: [(&str, u32); 6] = [
    ("Ki", 10),
    ("Mi", 20),
    ("Gi", 30),
    ("Ti", 40),
    ("Pi", 50),
    ("Ei", 60),
];

/// In billionths, which is as fine as Kubernetes counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(i128);

impl Quantity {
    /// From text or a number.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        let (factor, exponent) = scale(suffix)?;
        let exponent = i64::from(exponent) + 9 - i64::try_from(fraction.len()).ok()?;
        let power = 10_u128.checked_pow(exponent.unsigned_abs().try_into().ok()?)?;
        let amount = digits.unsigned_abs().checked_mul(factor)?;
        let billionths = if exponent < 0 {
            amount.div_ceil(power)
        } else {
            amount.checked_mul(power)?
        };
        Some(Self(i128::try_from(billionths).ok()? * digits.signum()))
    }
}

/// A factor, and a power of ten.
fn scale(suffix: &str) -> Option<(u128, i32)> {
    if let Some((_, bits)) = BINARY.iter().find(|(unit, _)| *unit == suffix) {
        return Some((1 << bits, 0));
    }
    match DECIMAL.iter().find(|(unit, _)| *unit == suffix) {
        Some((_, exponent)) => Some((1, *exponent)),
        None => Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::{jumble, seeded};

    #[test]
    fn an_amount_is_the_same_in_any_spelling() {
        for spellings in [
            json!(["1536Mi", "1.5Gi", 1_610_612_736, "1610612.736k"]),
            json!(["2G", "2e9", "2E+9", "0.000000002E"]),
            json!([0.5, "500m", ".5", "500000u", "5e-1"]),
            json!(["1n", "0.1n"]),
        ] {
            let first = Quantity::of(&spellings[0]).unwrap();
            for other in spellings.as_array().unwrap() {
                assert_eq!(Quantity::of(other), Some(first), "{other}");
            }
        }
        assert_ne!(Quantity::parse("1G"), Quantity::parse("1Gi"));
        assert_ne!(Quantity::parse("1m"), Quantity::parse("1M"));
        for text in ["large", "", "Gi", "1K", "1.2.3", "1e", "inf"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn whatever_is_an_amount_has_an_opposite(
            text in jumble(&["1", "0", "99999999999999", ".", "e", "e-", "Ei", "m", "é"], 1..=5),
        ) {
            let opposite = Quantity::parse(&text).map(|amount| Quantity(-amount.0));
            prop_assert_eq!(Quantity::parse(&format!("-{text}")), opposite);
        }
    }
}
