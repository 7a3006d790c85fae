//! Versions, and the ranges of `semverCompare`, which differ from Cargo's in their treatment of prereleases.

use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use semver::{BuildMetadata, Prerelease, Version};

use super::Function;
use super::arguments::{Value, texts, values};
use crate::capi::topology::gotemplate::values::GoVersion;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("semverCompare", |a| {
        texts(a)
            .and_then(|[range, version]| allows(range, version))
            .map(Value::Bool)
    }),
    ("semver", semver),
];

/// A version of which only the first `given` numbers were written.
struct Partial {
    version: Version,
    given: usize,
}

fn semver(arguments: &[Value]) -> Result<Value> {
    let [original] = texts(arguments)?;
    Ok(Value::Version(Rc::new(GoVersion {
        parsed: parse_version(original)?,
        original: original.into(),
        is_pointer: true,
    })))
}

pub fn method(version: &GoVersion, name: &str, arguments: &[Value]) -> Result<Value> {
    let own = &version.parsed;
    let order = || match values(arguments)? {
        [Value::Version(other)] if other.is_pointer => Ok(own.cmp_precedence(&other.parsed)),
        _ => bail!("`{name}` takes what `semver` gives"),
    };
    let derived = |parsed: Version| {
        let prefix = if version.original.starts_with('v') {
            "v"
        } else {
            ""
        };
        Value::Version(Rc::new(GoVersion {
            original: format!("{prefix}{parsed}"),
            parsed,
            is_pointer: false,
        }))
    };
    let next = |number: u64| number.checked_add(1).context("the version is too large");
    Ok(match (name, arguments, version.is_pointer) {
        ("Major", [], _) => Value::Uint(own.major),
        ("Minor", [], _) => Value::Uint(own.minor),
        ("Patch", [], _) => Value::Uint(own.patch),
        ("Prerelease", [], _) => own.pre.as_str().into(),
        ("Metadata", [], _) => own.build.as_str().into(),
        ("String" | "Value", [], _) => own.to_string().into(),
        ("IncMajor", [], _) => derived(Version::new(next(own.major)?, 0, 0)),
        ("IncMinor", [], _) => derived(Version::new(own.major, next(own.minor)?, 0)),
        ("IncPatch", [], _) if own.pre.is_empty() => {
            derived(Version::new(own.major, own.minor, next(own.patch)?))
        }
        ("IncPatch", [], _) => derived(Version::new(own.major, own.minor, own.patch)),
        ("SetPrerelease", [Value::String(text)], _) => derived(Version {
            pre: Prerelease::new(text)?,
            ..own.clone()
        }),
        ("SetMetadata", [Value::String(text)], _) => derived(Version {
            build: BuildMetadata::new(text)?,
            ..own.clone()
        }),
        ("Original", [], true) => version.original.as_str().into(),
        ("Compare", _, true) => Value::Int(order()? as i64),
        ("Equal", _, true) => Value::Bool(order()?.is_eq()),
        ("LessThan", _, true) => Value::Bool(order()?.is_lt()),
        ("LessThanEqual", _, true) => Value::Bool(order()?.is_le()),
        ("GreaterThan", _, true) => Value::Bool(order()?.is_gt()),
        ("GreaterThanEqual", _, true) => Value::Bool(order()?.is_ge()),
        _ => bail!("this version has no method `{name}` that takes these arguments"),
    })
}

fn parse_version(text: &str) -> Result<Version> {
    let numbers = text.split(['-', '+']).next().unwrap_or(text);
    match parse(text) {
        Some(partial) if !numbers.contains(['x', 'X', '*']) => Ok(partial.version),
        _ => bail!("`{text}` is not a version"),
    }
}

fn allows(range: &str, version: &str) -> Result<bool> {
    static TERM: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r"([<>=!~^]*)\s*([^\s,<>=!~^]+)"));
    let version = parse_version(version)?;
    let mut allowed = false;
    for alternative in range.split("||") {
        let alternative = match alternative.split_once(" - ") {
            Some((low, high)) => format!(">={low} <={high}"),
            None => alternative.to_owned(),
        };
        let mut terms = Vec::new();
        for term in TERM
            .as_ref()
            .map_err(Clone::clone)?
            .captures_iter(&alternative)
        {
            let (_, [operator, bound]) = term.extract();
            terms.push((
                operator,
                parse(bound).with_context(|| format!("`{range}` is not a version range"))?,
            ));
        }
        ensure!(!terms.is_empty(), "`{range}` is not a version range");
        let mut holds =
            version.pre.is_empty() || terms.iter().any(|(_, bound)| !bound.version.pre.is_empty());
        for (operator, bound) in &terms {
            holds &= satisfies(&version, operator, bound)?;
        }
        allowed |= holds;
    }
    Ok(allowed)
}

fn parse(text: &str) -> Option<Partial> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (numbers, pre) = text.split_once('-').unwrap_or((text, ""));
    let numbers = numbers
        .split('.')
        .take_while(|number| !matches!(*number, "x" | "X" | "*"));
    let numbers: Vec<u64> = numbers
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    let at = |index| numbers.get(index).copied().unwrap_or_default();
    let (pre, build) = (Prerelease::new(pre).ok()?, BuildMetadata::new(build).ok()?);
    let version = Version {
        major: at(0),
        minor: at(1),
        patch: at(2),
        pre,
        build,
    };
    (numbers.len() <= 3).then_some(Partial {
        version,
        given: numbers.len(),
    })
}

fn satisfies(version: &Version, operator: &str, bound: &Partial) -> Result<bool> {
    let leading = |version: &Version, count| {
        [version.major, version.minor, version.patch]
            .into_iter()
            .take(count)
    };
    let shares = |count| leading(version, count).eq(leading(&bound.version, count));
    let exact = version.cmp_precedence(&bound.version);
    let loose = if bound.given == 3 {
        exact
    } else {
        leading(version, bound.given).cmp(leading(&bound.version, bound.given))
    };
    let zeros = leading(&bound.version, 3)
        .take_while(|number| *number == 0)
        .count();
    Ok(match operator {
        "" | "=" => exact.is_ge() && loose.is_eq(),
        "!=" => loose.is_ne(),
        ">" => loose.is_gt(),
        "<" => exact.is_lt(),
        ">=" | "=>" => exact.is_ge(),
        "<=" | "=<" => loose.is_le(),
        "~" | "~>" => {
            exact.is_ge() && ((zeros == 3 && bound.given == 3) || shares(bound.given.min(2)))
        }
        "^" => exact.is_ge() && shares(bound.given.min(zeros + 1)),
        _ => bail!("`{operator}` is not a comparison"),
    })
}
