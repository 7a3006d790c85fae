//! Arithmetic on fractions. sprig does it in decimal, so that 0.1 and 0.2 make 0.3.

use anyhow::{Context, Result, bail, ensure};

use super::Function;
use super::arguments::{Value, count, values};
use super::numbers::float;

const QUOTIENT_PLACES: i32 = 16;
const UNFIT: &str = "division by zero, or more digits than a plan supports";

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("addf", |a| {
        fold(&[&[Value::Int(0)], a].concat(), Decimal::plus)
    }),
    ("add1f", |a| {
        values(a).and_then(|[value]| fold(&[value.clone(), Value::Int(1)], Decimal::plus))
    }),
    ("subf", |a| fold(a, Decimal::minus)),
    ("mulf", |a| fold(a, Decimal::times)),
    ("divf", |a| fold(a, Decimal::over)),
    ("maxf", |a| extreme(a, f64::max)),
    ("minf", |a| extreme(a, f64::min)),
    ("round", round),
];

#[derive(Clone, Copy)]
struct Decimal {
    digits: i128,
    exponent: i32,
}

impl Decimal {
    /// The shortest that reads back as `number`.
    fn of(number: f64) -> Option<Self> {
        let text = format!("{number:e}");
        let (digits, exponent) = text.split_once('e')?;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        Some(Self {
            digits: format!("{whole}{fraction}").parse().ok()?,
            exponent: exponent.parse::<i32>().ok()? - fraction.len() as i32,
        })
    }

    fn to_float(self) -> Option<f64> {
        format!("{}e{}", self.digits, self.exponent).parse().ok()
    }

    /// Its digits when written with an `exponent` that is no larger.
    fn digits_at(self, exponent: i32) -> Option<i128> {
        let factor = 10_i128.checked_pow(self.exponent.abs_diff(exponent))?;
        self.digits.checked_mul(factor)
    }

    fn plus(self, other: Self) -> Option<Self> {
        let exponent = self.exponent.min(other.exponent);
        let digits = (self.digits_at(exponent)?).checked_add(other.digits_at(exponent)?)?;
        Some(Self { digits, exponent })
    }

    fn minus(self, other: Self) -> Option<Self> {
        let digits = -other.digits;
        self.plus(Self { digits, ..other })
    }

    fn times(self, other: Self) -> Option<Self> {
        Some(Self {
            digits: self.digits.checked_mul(other.digits)?,
            exponent: self.exponent.checked_add(other.exponent)?,
        })
    }

    fn over(self, other: Self) -> Option<Self> {
        let raised = self.times(Self {
            digits: 1,
            exponent: QUOTIENT_PLACES,
        })?;
        let common = raised.exponent.min(other.exponent);
        let (above, below) = (raised.digits_at(common)?, other.digits_at(common)?);
        let mut digits = above.checked_div(below)?;
        if (above % below).unsigned_abs() * 2 >= below.unsigned_abs() {
            digits += above.signum() * below.signum();
        }
        Some(Self {
            digits,
            exponent: -QUOTIENT_PLACES,
        })
    }
}

fn fold(arguments: &[Value], operation: fn(Decimal, Decimal) -> Option<Decimal>) -> Result<Value> {
    let mut numbers = arguments.iter().map(|value| Decimal::of(float(value)));
    let first = numbers.next().context("no argument")?.context(UNFIT)?;
    let total = numbers.try_fold(first, |total, next| operation(total, next?));
    total
        .and_then(Decimal::to_float)
        .map(Value::Float)
        .context(UNFIT)
}

fn extreme(arguments: &[Value], choose: fn(f64, f64) -> f64) -> Result<Value> {
    let chosen = arguments.iter().map(float).reduce(choose);
    chosen.map(Value::Float).context("no argument")
}

/// The third argument is the fraction from which it rounds up.
fn round(arguments: &[Value]) -> Result<Value> {
    ensure!(arguments.len() >= 2, "takes a number and its places");
    let factor = 10_f64.powf(count(&arguments[1])? as f64);
    let scaled = float(&arguments[0]) * factor;
    let threshold = match arguments.get(2) {
        None => 0.5,
        Some(given @ (Value::Float(_) | Value::Int(_))) => float(given),
        Some(other) => bail!("expected a number, got {}", other.kind()),
    };
    let whole = if scaled.fract() >= threshold {
        scaled.ceil()
    } else {
        scaled.floor()
    };
    Ok(Value::Float(whole / factor))
}
