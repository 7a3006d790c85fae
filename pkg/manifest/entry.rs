//! One entry of `manifests`, which kubectl reads as a line of CSV.

use std::path::Path;

use super::files;

pub fn is_url(entry: &str) -> bool {
    entry.starts_with("http://") || entry.starts_with("https://")
}

/// The URLs that these `manifests` name, spelled as `Sources::local_copy` is asked for them.
pub fn urls(manifests: &[String]) -> Vec<String> {
    manifests
        .iter()
        .flat_map(|entry| parts(entry))
        .filter(|part| is_url(part))
        .collect()
}

/// The paths and URLs of an entry. Where kubectl would cut a real name or a URL in two and fail, it stays whole.
pub fn parts(entry: &str) -> Vec<String> {
    // Cut at a comma, the query of an address that is no URL of ours would be printed as a missing file.
    if Path::new(entry).exists()
        || entry
            .split(',')
            .next()
            .is_some_and(|first| first.contains("://") && !is_url(first.trim_matches('"')))
    {
        return vec![entry.into()];
    }
    let mut parts: Vec<String> = Vec::new();
    for field in fields(entry) {
        match parts.last_mut() {
            Some(url) if is_url(url) && !is_url(&field) && files::matching(&field).is_empty() => {
                url.push(',');
                url.push_str(&field);
            }
            _ => parts.push(field),
        }
    }
    parts
}

fn fields(line: &str) -> Vec<String> {
    let mut quoted = false;
    let fields = line.split(|character| {
        quoted ^= character == '"';
        character == ',' && !quoted
    });
    let unquote = |field: &str| match field
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inner) => inner.replace("\"\"", "\""),
        None => field.into(),
    };
    fields.map(unquote).collect()
}
