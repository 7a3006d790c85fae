//! A URL and its parts. Unlike the `url` crate, Go keeps what was written: a default port, a missing path, a `..`.

use anyhow::{Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Function;
use super::arguments::{Dict, Value, text, texts, values};
use super::maps::dict;

const UNRESERVED: AsciiSet = NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const IN_USER: &AsciiSet = &UNRESERVED
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b';')
    .remove(b'=');
const IN_PATH: &AsciiSet = &IN_USER.remove(b'/').remove(b':').remove(b'@');
const IN_FRAGMENT: &AsciiSet = &IN_PATH
    .remove(b'?')
    .remove(b'!')
    .remove(b'(')
    .remove(b')')
    .remove(b'*');

pub const FUNCTIONS: &[(&str, Function)] = &[("urlParse", parse), ("urlJoin", join)];

fn parse(arguments: &[Value]) -> Result<Value> {
    let [url] = texts(arguments)?;
    let (rest, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, rest) = split_scheme(rest)?;
    let (mut authority, mut path, mut opaque) = ("", rest, "");
    if let Some(rest) = rest.strip_prefix("//")
        && !(scheme.is_empty() && rest.starts_with('/'))
    {
        (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    } else if !scheme.is_empty() && !rest.starts_with('/') {
        (path, opaque) = ("", rest);
    }
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (name, port) = match host.rsplit_once(':') {
        Some(parts) if !host.ends_with(']') => parts,
        _ => (host, ""),
    };
    ensure!(
        port.bytes().all(|digit| digit.is_ascii_digit()) && !authority.contains(' '),
        "the URL's host is not valid"
    );
    let parts = [
        ("scheme", scheme.to_lowercase()),
        ("userinfo", respelt_user(user)?),
        ("host", host.into()),
        ("hostname", name.trim_matches(['[', ']']).into()),
        ("path", decoded(path)?),
        ("opaque", opaque.into()),
        ("query", query.into()),
        ("fragment", decoded(fragment)?),
    ];
    Ok(Dict::from(parts.map(|(key, part)| (key.into(), part.into()))).into())
}

fn split_scheme(url: &str) -> Result<(&str, &str)> {
    match url.split_once(':') {
        Some((scheme, rest)) if !scheme.contains('/') => {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
            ensure!(
                scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                    && scheme.chars().all(is_allowed),
                "the URL has a `:` after what is no scheme"
            );
            Ok((scheme, rest))
        }
        _ => Ok(("", url)),
    }
}

fn decoded(part: &str) -> Result<String> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|it| hex::decode(it).is_ok());
    ensure!(
        part.split('%').skip(1).all(is_escape),
        "the URL has a `%` that starts no escape"
    );
    Ok(percent_decode_str(part).decode_utf8()?.into())
}

fn respelt_user(user: &str) -> Result<String> {
    let respelt = |part| Ok(utf8_percent_encode(&decoded(part)?, IN_USER).to_string());
    let parts: Result<Vec<_>> = user.splitn(2, ':').map(respelt).collect();
    Ok(parts?.join(":"))
}

fn join(arguments: &[Value]) -> Result<Value> {
    let parts = values(arguments).and_then(|[parts]| dict(parts))?;
    let parts = parts.borrow();
    let part = |name: &str| parts.get(name).map_or(Ok(""), text);
    let (scheme, user, host) = (part("scheme")?, part("userinfo")?, part("host")?);
    let (path, opaque) = (part("path")?, part("opaque")?);
    let mut url = affixed("", scheme, ":") + opaque;
    if opaque.is_empty() {
        let authority = affixed("", &respelt_user(user)?, "@") + host;
        if !authority.is_empty() || (!scheme.is_empty() && !path.is_empty()) {
            url += &format!("//{authority}");
        }
        if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url += "/";
        }
        url.extend(utf8_percent_encode(path, IN_PATH));
    }
    let fragment = utf8_percent_encode(part("fragment")?, IN_FRAGMENT).to_string();
    Ok((url + &affixed("?", part("query")?, "") + &affixed("#", &fragment, "")).into())
}

fn affixed(before: &str, part: &str, after: &str) -> String {
    match part {
        "" => String::new(),
        part => format!("{before}{part}{after}"),
    }
}
