//! Go's own printing functions, redone for the way that they print numbers, and `quote`.

use anyhow::{Context, Result, bail, ensure};

use super::Function;
use super::arguments::{Value, print, printed, text};
use crate::capi::topology::gotemplate::size::{weigh, within_limit};

pub const FUNCTIONS: &[(&str, Function)] = &[("quote", quote)];

pub const OF_GO: &[(&str, Function)] = &[
    ("print", |a| Ok(print_all(a).into())),
    ("println", |a| {
        Ok((a.iter().map(print).collect::<Vec<_>>().join(" ") + "\n").into())
    }),
    ("printf", printf),
    ("html", |a| Ok(gotmpl::html_escape(&to_escape(a)).into())),
    ("js", |a| Ok(gotmpl::js_escape(&to_escape(a)).into())),
    ("urlquery", |a| Ok(gotmpl::url_encode(&to_escape(a)).into())),
];

fn to_escape(arguments: &[Value]) -> String {
    let shown = |value: &Value| match value {
        Value::Nil => "<no value>".into(),
        value => value.clone(),
    };
    print_all(&arguments.iter().map(shown).collect::<Vec<_>>())
}

/// The library has no other way to its `printf` than a template.
fn library_printf(arguments: &[Value]) -> Result<Value> {
    let call: String = (0..arguments.len())
        .map(|index| format!(" (index . {index})"))
        .collect();
    let operand = |value: &Value| match *value {
        Value::Nil => gotmpl::Value::Nil,
        Value::Bool(flag) => gotmpl::Value::Bool(flag),
        Value::Int(number) | Value::Int64(number) => gotmpl::Value::Int(number),
        Value::Uint(number) => gotmpl::Value::Uint(number),
        Value::Float(number) => gotmpl::Value::Float(number),
        _ => print(value).into(),
    };
    let operands = gotmpl::Value::List(arguments.iter().map(operand).collect());
    Ok(gotmpl::execute(&format!("{{{{printf{call}}}}}"), &operands)?.into())
}

fn print_all(arguments: &[Value]) -> String {
    let mut output = String::new();
    let mut after_text = true;
    for argument in arguments {
        let is_text = argument.as_str().is_some();
        output += if after_text || is_text { "" } else { " " };
        output += &print(argument);
        after_text = is_text;
    }
    output
}

/// Go's `printf`. The library is kinder than Go to an operand that does not fit its verb, so those are done here.
fn printf(arguments: &[Value]) -> Result<Value> {
    let (format, operands) = arguments.split_first().context("no format")?;
    check_growth(text(format)?, operands)?;
    let (mut rest, mut operands) = (text(format)?, operands.to_vec());
    let (mut rewritten, mut pending) = (String::new(), operands.iter_mut());
    while let Some((literal, after)) = rest.split_once('%')
        && let Some(end) = after.find(|c: char| c.is_ascii_alphabetic() || c == '%')
        && !after[..end].contains(['[', '*'])
    {
        let (flags, mut verb) = (&after[..end], &after[end..=end]);
        if let Some(operand) = (verb != "%").then(|| pending.next()).flatten() {
            let fitting = match operand {
                Value::Float(_) => "beEfFgGxX",
                Value::Int(_) | Value::Int64(_) | Value::Uint(_) => "bcdoOqxXUv",
                Value::String(_) | Value::Version(_) => "sqxXv",
                Value::Bool(_) => "tv",
                _ => "",
            };
            if !fitting.contains(verb) {
                let is_padded_float =
                    verb == "v" && operand.kind() == "float64" && !flags.contains('.');
                ensure!(
                    flags.is_empty() || is_padded_float,
                    "`%{flags}{verb}` of a {} is not supported in a plan",
                    operand.kind()
                );
                *operand = misfit(verb, operand)?.into();
                verb = "s";
            }
        }
        rewritten += &format!("{literal}%{flags}{verb}");
        rest = &after[end + 1..];
    }
    library_printf(&[vec![(rewritten + rest).into()], operands].concat())
}

/// Rust's own formatting ends a little later.
const WIDEST: usize = 60_000;

/// Widths, and verbs that pick their operand, can make a result far larger than the arguments.
fn check_growth(format: &str, operands: &[Value]) -> Result<()> {
    let flags = format
        .split('%')
        .skip(1)
        .filter_map(|verb| verb.split(|c: char| c.is_ascii_alphabetic()).next());
    let as_count = |operand: &Value| {
        if let Value::Int(count) | Value::Int64(count) = operand {
            count.unsigned_abs() as usize
        } else {
            0
        }
    };
    let (weight, largest_count) = (
        weigh(operands)?,
        operands.iter().map(as_count).max().unwrap_or_default(),
    );
    let mut growth = 0_usize;
    for flags in flags {
        let numbers = flags
            .split(|c: char| !c.is_ascii_digit())
            .filter(|digits| !digits.is_empty());
        let mut widths = Vec::from_iter(numbers.map(|digits| digits.parse().unwrap_or(usize::MAX)));
        if flags.contains('*') {
            widths.push(largest_count);
        }
        for width in widths {
            ensure!(
                width <= WIDEST,
                "a width or precision over {WIDEST} is not supported in a plan"
            );
            growth += width;
        }
        if flags.contains('[') {
            growth += weight;
        }
    }
    within_limit(growth)
}

fn misfit(verb: &str, operand: &Value) -> Result<String> {
    Ok(match operand {
        _ if verb == "v" => print(operand),
        _ if verb == "T" => operand.type_name().into(),
        Value::List(items) => {
            let each = |item: &Value| {
                printf(&[format!("%{verb}").into(), item.clone()]).map(|text| print(&text))
            };
            format!(
                "[{}]",
                items
                    .iter()
                    .map(each)
                    .collect::<Result<Vec<_>>>()?
                    .join(" ")
            )
        }
        Value::Map(_) | Value::Version(_) => {
            bail!("`%{verb}` of this value is not supported in a plan")
        }
        Value::Nil => format!("%!{verb}(<nil>)"),
        _ => format!("%!{verb}({}={})", operand.kind(), print(operand)),
    })
}

fn quote(arguments: &[Value]) -> Result<Value> {
    let quoted = printed(arguments)
        .map(|text| printf(&["%q".into(), text.into()]).map(|quoted| print(&quoted)));
    Ok(quoted.collect::<Result<Vec<_>>>()?.join(" ").into())
}
