//! The library is laid out as `docs/architecture.md` says.

mod sources;

use crate::support::project_path;
use regex::Regex;
use sources::{ModulePath, Sources};
use std::collections::{BTreeMap, VecDeque};

/// The modules directly inside `parent`, from the top of their list in the architecture page down.
fn listed_in(parent: &[&str]) -> Vec<String> {
    let page = std::fs::read_to_string(project_path("docs/architecture.md")).unwrap();
    let prefix: String = parent.iter().map(|part| format!("{part}/")).collect();
    let row = Regex::new(&format!(r"(?m)^\| `{prefix}(\w+)` \|")).unwrap();
    row.captures_iter(&page)
        .map(|row| row[1].to_owned())
        .collect()
}

fn upward_imports(sources: &Sources, parent: &[&str], layers: &[String]) -> Vec<String> {
    let level = |file: &ModulePath| {
        let (inside, name) = (file.get(..parent.len())?, file.get(parent.len())?);
        if inside != parent {
            return None;
        }
        let level = layers.iter().position(|layer| layer == name);
        Some(level.unwrap_or_else(|| panic!("`{}` is in no listed module", file.join("/"))))
    };
    let mut upward = Vec::new();
    for file in sources.code.keys() {
        let Some(own) = level(file) else { continue };
        for used in sources.used_by(file) {
            if level(&used).is_some_and(|level| level < own) {
                upward.push(format!("{} -> {}", file.join("/"), used.join("/")));
            }
        }
    }
    upward
}

/// The shortest way back to each file that has one.
fn circles(sources: &Sources) -> Vec<String> {
    let uses: BTreeMap<_, _> = sources
        .code
        .keys()
        .map(|file| (file, sources.used_by(file)))
        .collect();
    let mut circles = Vec::new();
    for start in sources.code.keys() {
        let mut routes = BTreeMap::new();
        let mut open = VecDeque::from([(start, start.join("/"))]);
        while let Some((file, route)) = open.pop_front() {
            for next in &uses[file] {
                routes.entry(next).or_insert_with(|| {
                    let route = format!("{route} -> {}", next.join("/"));
                    open.push_back((next, route.clone()));
                    route
                });
            }
        }
        circles.extend(routes.remove(start));
    }
    circles
}

fn files_matching(sources: &Sources, pattern: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let matching = sources
        .code
        .iter()
        .filter(|(_, code)| pattern.is_match(code));
    matching.map(|(file, _)| file.join("/")).collect()
}

#[test]
fn imports_point_down_the_lists_in_the_architecture_page() {
    let sources = Sources::of_library();
    for parent in [&[][..], &["capi"]] {
        let upward = upward_imports(&sources, parent, &listed_in(parent));
        assert!(upward.is_empty(), "{upward:#?}");
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(&Sources::of_library());
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn no_type_name_means_two_things() {
    // An indented `type` belongs to a trait.
    let definition =
        Regex::new(r"(?m)(?:\b(?:struct|enum|trait)|^(?:pub\S* )?type) ([A-Z]\w*)").unwrap();
    let sources = Sources::of_library();
    let mut files: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (file, code) in &sources.code {
        for found in definition.captures_iter(code) {
            files
                .entry(found[1].into())
                .or_default()
                .push(file.join("/"));
        }
    }
    assert_eq!(files["Problem"], ["error"]);
    files.retain(|_, files| files.len() > 1);
    assert!(files.is_empty(), "{files:#?}");
}

#[test]
fn only_the_ui_prints() {
    let printing = r"\b(e?print(ln)?|dbg)!|\bstd(out|err)\(\)|\b(anstream|indicatif)::";
    let (ui, others): (Vec<_>, Vec<_>) = files_matching(&Sources::of_library(), printing)
        .into_iter()
        .partition(|file| file.starts_with("ui/"));
    assert!(!ui.is_empty());
    // A signal handler may take no lock, so it cannot go through a reporter.
    assert_eq!(others, ["os/janitor"]);
}

#[test]
fn no_source_preview_or_shell_names_the_writer() {
    let sources = Sources::of_library();
    let writers = files_matching(&sources, r"\bWriter\b");
    assert!(writers.contains(&"engine/execute".into()));
    for reader in ["source", "engine/preview", "shell"] {
        assert!(sources.code.keys().any(|file| file.join("/") == reader));
        let writing: Vec<_> = writers
            .iter()
            .filter(|file| file.starts_with(reader))
            .collect();
        assert!(writing.is_empty(), "{writing:#?}");
    }
}

#[test]
fn an_import_is_seen_through_re_exports_and_not_in_comments_strings_or_tests() {
    let files = [
        ("lib.rs", "mod high; mod low;"),
        (
            "high/mod.rs",
            "mod a; mod b; pub use a::A; pub use self::b::{Inner as B};",
        ),
        ("high/a.rs", "use super::B; use crate::low;"),
        ("high/b.rs", "use crate::{high}; fn f() { high::A::new(); }"),
        ("high/c.rs", "fn f() { super::a::g(); }"),
        (
            "low/mod.rs",
            "// crate::high::A\nconst A: &str = \"\\\" crate::high::A\";\n#[cfg(test)]\nmod tests {\n use crate::high::A;\n}",
        ),
        ("low/up.rs", "fn f(_: crate::high::B) {}"),
    ];
    let sources = Sources::new(
        files
            .into_iter()
            .map(|(name, text)| (name.into(), text.into())),
    );
    assert_eq!(
        circles(&sources),
        ["high/a -> high/b -> high/a", "high/b -> high/a -> high/b"]
    );
    assert_eq!(
        upward_imports(&sources, &[], &["high".into(), "low".into()]),
        ["low/up -> high/b"]
    );
}
