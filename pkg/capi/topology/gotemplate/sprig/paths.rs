//! Paths with `/`, which is what the controller's system has too.

use super::Function;
use super::arguments::{Value, texts};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("base", |a| texts(a).map(|[path]| base(path).into())),
    ("dir", |a| {
        texts(a).map(|[path]| clean(split(path).0).into())
    }),
    ("clean", |a| texts(a).map(|[path]| clean(path).into())),
    ("ext", |a| {
        let (_, name) = texts(a).map(|[path]| split(path))?;
        Ok(name.rfind('.').map_or("", |dot| &name[dot..]).into())
    }),
    ("isAbs", |a| {
        texts(a).map(|[path]| Value::Bool(path.starts_with('/')))
    }),
];

/// After the last `/`.
fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}

fn base(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" if path.is_empty() => ".",
        "" => "/",
        path => split(path).1,
    }
}

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." if is_absolute || names.last().is_some_and(|last| *last != "..") => {
                names.pop();
            }
            name => names.push(name),
        }
    }
    match names.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}
