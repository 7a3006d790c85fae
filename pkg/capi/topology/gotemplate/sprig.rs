//! The sprig functions that classes commonly use.
//!
//! Those that change a map in place (`set`, `unset`, `merge`) are left out, because values here are immutable.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gotmpl::{Template, Value};
use regex::{NoExpand, Regex};
use sha2::{Digest, Sha256};

use super::{constraint, print, to_go, to_json, within_limit};

type Function = fn(&[Value]) -> Result<Value>;
type Dict = BTreeMap<Arc<str>, Value>;

pub const FUNCTIONS: &[(&str, Function)] = &[
    // Go's own, for the way that they print numbers.
    ("print", |a| Ok(print_all(a).into())),
    ("println", |a| Ok((a.iter().map(print).collect::<Vec<_>>().join(" ") + "\n").into())),
    ("printf", printf),
    // Text.
    ("upper", |a| texts(a).map(|[text]| text.to_uppercase().into())),
    ("lower", |a| texts(a).map(|[text]| text.to_lowercase().into())),
    ("title", |a| texts(a).map(|[text]| title(text).into())),
    ("trim", |a| texts(a).map(|[text]| text.trim().into())),
    ("trimAll", |a| texts(a).map(|[cut, text]| text.trim_matches(|c| cut.contains(c)).into())),
    ("trimPrefix", |a| texts(a).map(|[prefix, text]| text.strip_prefix(prefix).unwrap_or(text).into())),
    ("trimSuffix", |a| texts(a).map(|[suffix, text]| text.strip_suffix(suffix).unwrap_or(text).into())),
    ("nospace", |a| texts(a).map(|[text]| text.replace(char::is_whitespace, "").into())),
    ("contains", |a| texts(a).map(|[part, text]| Value::Bool(text.contains(part)))),
    ("hasPrefix", |a| texts(a).map(|[prefix, text]| Value::Bool(text.starts_with(prefix)))),
    ("hasSuffix", |a| texts(a).map(|[suffix, text]| Value::Bool(text.ends_with(suffix)))),
    ("replace", replace),
    ("repeat", repeat),
    ("trunc", trunc),
    ("substr", substr),
    ("indent", |a| indent(a).map(Value::from)),
    ("nindent", |a| indent(a).map(|text| format!("\n{text}").into())),
    ("quote", quote),
    ("squote", |a| Ok(printed(a).map(|text| format!("'{text}'")).collect::<Vec<_>>().join(" ").into())),
    ("cat", |a| Ok(printed(a).collect::<Vec<_>>().join(" ").into())),
    ("toString", |a| values(a).map(|[value]| print(value).into())),
    ("toStrings", |a| values(a).map(|[list]| list_of(strings(list)))),
    ("join", |a| values(a).and_then(|[glue, list]| Ok(strings(list).join(text(glue)?).into()))),
    ("splitList", |a| texts(a).map(|[separator, text]| list_of(split(separator, text)))),
    ("split", |a| texts(a).map(|[separator, text]| numbered(split(separator, text)))),
    ("sortAlpha", |a| values(a).map(|[list]| list_of(sorted(strings(list))))),
    // Regular expressions.
    ("regexMatch", |a| texts(a).and_then(|[pattern, text]| Ok(Value::Bool(regex(pattern)?.is_match(text))))),
    ("regexFind", |a| texts(a).and_then(|[p, text]| Ok(regex(p)?.find(text).map_or("", |m| m.as_str()).into()))),
    ("regexFindAll", |a| at_most(a, |regex, text, n| list_of(regex.find_iter(text).take(n).map(|m| m.as_str())))),
    ("regexSplit", |a| at_most(a, |regex, text, n| list_of(regex.splitn(text, n)))),
    ("regexReplaceAll", |a| texts(a).and_then(|[p, text, new]| Ok((*regex(p)?.replace_all(text, new)).into()))),
    ("regexReplaceAllLiteral", |a| {
        texts(a).and_then(|[pattern, text, new]| Ok((*regex(pattern)?.replace_all(text, NoExpand(new))).into()))
    }),
    // Encodings.
    ("b64enc", |a| texts(a).map(|[text]| STANDARD.encode(text).into())),
    ("b64dec", |a| texts(a).and_then(|[text]| Ok(String::from_utf8(STANDARD.decode(text)?)?.into()))),
    ("sha256sum", |a| texts(a).map(|[text]| hex::encode(Sha256::digest(text)).into())),
    ("toJson", to_safe_json),
    ("mustToJson", to_safe_json),
    ("toRawJson", |a| values(a).map(|[value]| to_json(value).to_string().into())),
    ("toPrettyJson", |a| values(a).map(|[value]| escape_markup(&format!("{:#}", to_json(value))))),
    ("fromJson", |a| texts(a).map(|[text]| to_go(&serde_json::from_str(text).unwrap_or_default()))),
    // Choices.
    ("default", |a| a.iter().take(2).rfind(|value| value.is_truthy()).or(a.first()).cloned().context("no argument")),
    ("empty", |a| values(a).map(|[value]| Value::Bool(!value.is_truthy()))),
    ("coalesce", |a| Ok(a.iter().find(|value| value.is_truthy()).cloned().unwrap_or(Value::Nil))),
    ("all", |a| Ok(Value::Bool(a.iter().all(Value::is_truthy)))),
    ("any", |a| Ok(Value::Bool(a.iter().any(Value::is_truthy)))),
    ("ternary", ternary),
    ("fail", |a| texts(a).and_then(|[message]| bail!("{message}"))),
    ("kindIs", |a| values(a).and_then(|[kind, value]| Ok(Value::Bool(text(kind)? == kind_of(value))))),
    ("kindOf", |a| values(a).map(|[value]| kind_of(value).into())),
    // Numbers.
    ("int", |a| values(a).and_then(|[value]| integer(value)).map(Value::Int)),
    ("int64", |a| values(a).and_then(|[value]| integer(value)).map(Value::Int)),
    ("atoi", |a| texts(a).map(|[text]| Value::Int(text.parse().unwrap_or_default()))),
    ("float64", |a| values(a).map(|[value]| Value::Float(float(value)))),
    ("floor", |a| values(a).map(|[value]| Value::Float(float(value).floor()))),
    ("ceil", |a| values(a).map(|[value]| Value::Float(float(value).ceil()))),
    ("add", |a| fold(a, i64::checked_add)),
    ("add1", |a| values(a).and_then(|[value]| fold(&[value.clone(), Value::Int(1)], i64::checked_add))),
    ("sub", |a| fold(values::<2>(a)?, i64::checked_sub)),
    ("mul", |a| fold(a, i64::checked_mul)),
    ("div", |a| fold(values::<2>(a)?, i64::checked_div)),
    ("mod", |a| fold(values::<2>(a)?, i64::checked_rem)),
    ("max", |a| fold(a, |left, right| Some(left.max(right)))),
    ("min", |a| fold(a, |left, right| Some(left.min(right)))),
    ("until", until),
    // Lists.
    ("list", |a| Ok(a.to_vec().into())),
    ("first", |a| only_list(a).map(|items| items.first().cloned().unwrap_or(Value::Nil))),
    ("last", |a| only_list(a).map(|items| items.last().cloned().unwrap_or(Value::Nil))),
    ("rest", |a| only_list(a).map(|items| list_of(items.iter().skip(1).cloned()))),
    ("initial", |a| only_list(a).map(|items| list_of(items.iter().rev().skip(1).rev().cloned()))),
    ("reverse", |a| only_list(a).map(|items| list_of(items.iter().rev().cloned()))),
    ("compact", |a| only_list(a).map(|items| list_of(items.iter().filter(|item| item.is_truthy()).cloned()))),
    ("slice", slice),
    ("uniq", |a| only_list(a).map(unique)),
    ("append", |a| values(a).and_then(|[items, item]| Ok(list_of(list(items)?.iter().chain([item]).cloned())))),
    ("prepend", |a| values(a).and_then(|[items, item]| Ok(list_of([item].into_iter().chain(list(items)?).cloned())))),
    ("concat", |a| Ok(a.iter().map(list).collect::<Result<Vec<_>>>()?.concat().into())),
    ("has", |a| {
        values(a).and_then(|[item, items]| Ok(Value::Bool(*items != Value::Nil && list(items)?.contains(item))))
    }),
    ("without", |a| {
        let (items, unwanted) = a.split_first().context("no argument")?;
        Ok(list_of(list(items)?.iter().filter(|item| !unwanted.contains(item)).cloned()))
    }),
    // Maps.
    ("dict", |a| Ok(a.chunks(2).filter_map(entry).collect::<Dict>().into())),
    ("get", |a| values(a).and_then(|[map, key]| Ok(dict(map)?.get(text(key)?).cloned().unwrap_or("".into())))),
    ("hasKey", |a| values(a).and_then(|[map, key]| Ok(Value::Bool(dict(map)?.contains_key(text(key)?))))),
    ("keys", |a| {
        Ok(list_of(a.iter().map(dict).collect::<Result<Vec<_>>>()?.into_iter().flat_map(Dict::keys).cloned()))
    }),
    ("pick", |a| select(a, true)),
    ("omit", |a| select(a, false)),
    ("dig", dig),
    // Versions.
    ("semverCompare", |a| texts(a).and_then(|[range, version]| constraint::allows(range, version)).map(Value::Bool)),
    ("semver", semver),
];

fn values<const N: usize>(arguments: &[Value]) -> Result<&[Value; N]> {
    arguments.try_into().ok().with_context(|| format!("takes {N} arguments, not {}", arguments.len()))
}

fn texts<const N: usize>(arguments: &[Value]) -> Result<[&str; N]> {
    let mut texts = [""; N];
    for (slot, value) in texts.iter_mut().zip(values::<N>(arguments)?) {
        *slot = text(value)?;
    }
    Ok(texts)
}

fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("expected a string, got {}", kind_of(value)))
}

/// A parameter of type `int`, which a variable's float does not satisfy.
fn count(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        other => bail!("expected an int, got {}", kind_of(other)),
    }
}

fn list(value: &Value) -> Result<&[Value]> {
    match value {
        Value::List(items) => Ok(items),
        other => bail!("expected a list, got {}", kind_of(other)),
    }
}

fn only_list(arguments: &[Value]) -> Result<&[Value]> {
    values(arguments).and_then(|[items]| list(items))
}

fn dict(value: &Value) -> Result<&Dict> {
    static EMPTY: Dict = Dict::new();
    match value {
        Value::Map(map) => Ok(map),
        Value::Nil => Ok(&EMPTY),
        other => bail!("expected a map, got {}", kind_of(other)),
    }
}

fn list_of(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Int(_) | Value::Uint(_) => "int",
        Value::Float(_) => "float64",
        Value::String(_) => "string",
        Value::List(_) => "slice",
        Value::Map(_) => "map",
        _ => "invalid",
    }
}

fn printed(values: &[Value]) -> impl Iterator<Item = String> {
    values.iter().filter(|value| **value != Value::Nil).map(print)
}

fn strings(value: &Value) -> Vec<String> {
    printed(list(value).unwrap_or(std::slice::from_ref(value))).collect()
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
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
    let (mut rest, mut operands) = (text(format)?, operands.to_vec());
    let (mut rewritten, mut pending) = (String::new(), operands.iter_mut());
    while let Some((literal, after)) = rest.split_once('%')
        && let Some(end) = after.find(|c: char| c.is_ascii_alphabetic() || c == '%')
        && !after[..end].contains(['[', '*'])
    {
        let (flags, mut verb) = (&after[..end], &after[end..=end]);
        ensure!(flags.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() < 7), "the width is too large");
        if let Some(operand) = (verb != "%").then(|| pending.next()).flatten() {
            let fitting = match operand {
                Value::Float(_) => "beEfFgGxX",
                Value::Int(_) | Value::Uint(_) => "bcdoOqxXUv",
                Value::String(_) => "sqxXv",
                Value::Bool(_) => "tv",
                _ => "",
            };
            if !fitting.contains(verb) {
                *operand = misfit(verb, operand)?.into();
                verb = "s";
            }
        }
        rewritten += &format!("{literal}%{flags}{verb}");
        rest = &after[end + 1..];
    }
    let call: String = (0..arguments.len()).map(|index| format!(" (index . {index})")).collect();
    let template = Template::new("printf").parse(&format!("{{{{printf{call}}}}}"))?;
    Ok(template.execute_to_string(&list_of([(rewritten + rest).into()].into_iter().chain(operands)))?.into())
}

fn misfit(verb: &str, operand: &Value) -> Result<String> {
    Ok(match operand {
        _ if verb == "v" => print(operand),
        Value::List(items) if verb != "T" => {
            let each = |item: &Value| printf(&[format!("%{verb}").into(), item.clone()]).map(|text| print(&text));
            format!("[{}]", items.iter().map(each).collect::<Result<Vec<_>>>()?.join(" "))
        }
        _ if verb == "T" || matches!(operand, Value::Map(_)) => {
            bail!("`%{verb}` of this value is not supported in a plan")
        }
        Value::Nil => format!("%!{verb}(<nil>)"),
        _ => format!("%!{verb}({}={})", kind_of(operand), print(operand)),
    })
}

fn quote(arguments: &[Value]) -> Result<Value> {
    let quoted = printed(arguments).map(|text| printf(&["%q".into(), text.into()]).map(|quoted| print(&quoted)));
    Ok(quoted.collect::<Result<Vec<_>>>()?.join(" ").into())
}

fn title(text: &str) -> String {
    let starts_word = |before: char| before.is_whitespace() || (before.is_ascii_punctuation() && before != '_');
    let pairs = [' '].into_iter().chain(text.chars()).zip(text.chars());
    pairs.map(|(before, c)| if starts_word(before) { c.to_uppercase().to_string() } else { c.to_string() }).collect()
}

fn replace(arguments: &[Value]) -> Result<Value> {
    let [old, new, text] = texts(arguments)?;
    within_limit(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn repeated(text: &str, times: &Value) -> Result<String> {
    let times = usize::try_from(count(times)?).context("the count is negative")?;
    within_limit(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

fn repeat(arguments: &[Value]) -> Result<Value> {
    let [times, value] = values(arguments)?;
    Ok(repeated(text(value)?, times)?.into())
}

fn indent(arguments: &[Value]) -> Result<String> {
    let [width, value] = values(arguments)?;
    let margin = repeated(" ", width)?;
    let indented = replace(&["\n".into(), format!("\n{margin}").into(), value.clone()])?;
    Ok(margin + text(&indented)?)
}

fn bytes(text: &str, start: i64, end: i64) -> Result<Value> {
    let range = start.max(0) as usize..(end.max(0) as usize).min(text.len());
    Ok(text.get(range).context("the range is reversed or cuts through a character")?.into())
}

fn trunc(arguments: &[Value]) -> Result<Value> {
    let [length, value] = values(arguments)?;
    let (length, text) = (count(length)?, text(value)?);
    if length < 0 { bytes(text, text.len() as i64 + length, i64::MAX) } else { bytes(text, 0, length) }
}

fn substr(arguments: &[Value]) -> Result<Value> {
    let [start, end, value] = values(arguments)?;
    let end = count(end)?;
    bytes(text(value)?, count(start)?, if end < 0 { i64::MAX } else { end })
}

fn split<'a>(separator: &str, text: &'a str) -> Vec<&'a str> {
    text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty()).collect()
}

fn numbered(parts: Vec<&str>) -> Value {
    parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| (format!("_{index}").into(), part.into()))
        .collect::<Dict>()
        .into()
}

/// Go's `\d`, `\w` and `\s` are ASCII only.
fn regex(pattern: &str) -> Result<Regex> {
    let mut ascii = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character, (character == '\\').then(|| characters.next()).flatten()) {
            (_, Some('d')) => ascii += "[0-9]",
            (_, Some('D')) => ascii += "[^0-9]",
            (_, Some('w')) => ascii += "[0-9A-Za-z_]",
            (_, Some('W')) => ascii += "[^0-9A-Za-z_]",
            (_, Some('s')) => ascii += r"[\t\n\f\r ]",
            (_, Some('S')) => ascii += r"[^\t\n\f\r ]",
            (_, Some(bracket @ ('<' | '>'))) => ascii.push(bracket),
            (character, escaped) => ascii.extend([character].into_iter().chain(escaped)),
        }
    }
    Ok(Regex::new(&ascii)?)
}

fn at_most(arguments: &[Value], search: fn(&Regex, &str, usize) -> Value) -> Result<Value> {
    let [pattern, value, most] = values(arguments)?;
    let value = text(value)?;
    Ok(search(&regex(text(pattern)?)?, value, usize::try_from(count(most)?).unwrap_or(value.len() + 2)))
}

fn to_safe_json(arguments: &[Value]) -> Result<Value> {
    values(arguments).map(|[value]| escape_markup(&to_json(value).to_string()))
}

fn escape_markup(json: &str) -> Value {
    json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026").into()
}

fn ternary(arguments: &[Value]) -> Result<Value> {
    match values(arguments)? {
        [yes, _, Value::Bool(true)] => Ok(yes.clone()),
        [_, no, Value::Bool(false)] => Ok(no.clone()),
        [_, _, other] => bail!("expected a bool, got {}", kind_of(other)),
    }
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Bool(flag) => f64::from(*flag),
        Value::String(text) => text.parse().unwrap_or_default(),
        other => other.as_float().unwrap_or_default(),
    }
}

fn integer(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        Value::String(text) => {
            let whole = text.split_once('.').filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
            let whole = whole.map_or(&**text, |(whole, _)| whole);
            let digits = whole.trim_start_matches(['-', '+']);
            ensure!(digits.len() < 2 || !digits.starts_with('0'), "a number with a leading zero is not supported");
            Ok(whole.parse().unwrap_or_default())
        }
        other => Ok(float(other) as i64),
    }
}

fn fold(arguments: &[Value], operation: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let (first, rest) = arguments.split_first().context("no argument")?;
    let step = |total, next| operation(total, integer(next)?).context("overflow, or division by zero");
    rest.iter().try_fold(integer(first)?, step).map(Value::Int)
}

fn until(arguments: &[Value]) -> Result<Value> {
    let end = values(arguments).and_then(|[end]| count(end))?;
    within_limit(end.unsigned_abs() as usize)?;
    Ok(list_of((0..end.abs()).map(|step| Value::Int(step * end.signum()))))
}

/// Takes the place of Go's own, which would also slice a string.
fn slice(arguments: &[Value]) -> Result<Value> {
    let (items, bounds) = arguments.split_first().context("no argument")?;
    let items = list(items)?;
    let bound =
        |index: usize, fallback| bounds.get(index).map_or(Ok(fallback), |bound| Ok(usize::try_from(integer(bound)?)?));
    let range: Result<_> = bound(0, 0).and_then(|start| Ok(start..bound(1, items.len())?));
    Ok(if items.is_empty() { Value::Nil } else { items.get(range?).context("out of range")?.to_vec().into() })
}

fn unique(items: &[Value]) -> Value {
    let mut seen = std::collections::HashSet::new();
    list_of(items.iter().filter(|item| seen.insert(format!("{item:?}"))).cloned())
}

fn entry(pair: &[Value]) -> Option<(Arc<str>, Value)> {
    Some((print(pair.first()?).into(), pair.get(1).cloned().unwrap_or("".into())))
}

fn select(arguments: &[Value], wanted: bool) -> Result<Value> {
    let (map, keys) = arguments.split_first().context("no argument")?;
    let mut map = dict(map)?.clone();
    map.retain(|key, _| keys.contains(&key.clone().into()) == wanted);
    Ok(map.into())
}

fn dig(arguments: &[Value]) -> Result<Value> {
    let [keys @ .., fallback, map] = arguments else { bail!("takes keys, a default and a map") };
    let mut found = map;
    for key in keys {
        match dict(found)?.get(text(key)?) {
            Some(next) => found = next,
            None => return Ok(fallback.clone()),
        }
    }
    Ok(found.clone())
}

fn semver(arguments: &[Value]) -> Result<Value> {
    let [original] = texts(arguments)?;
    let version = constraint::parse_version(original)?;
    Ok(Value::from_entries([
        ("Major".into(), Value::Uint(version.major)),
        ("Minor".into(), Value::Uint(version.minor)),
        ("Patch".into(), Value::Uint(version.patch)),
        ("Prerelease".into(), version.pre.as_str().into()),
        ("Metadata".into(), version.build.as_str().into()),
        ("Original".into(), original.into()),
        ("String".into(), version.to_string().into()),
    ]))
}
