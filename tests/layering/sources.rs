//! The library's source files, and what each imports from the others.

use crate::support::project_path;
use regex::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

/// From the crate's root, as in `["engine", "order"]`.
pub type ModulePath = Vec<String>;

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap()
}

/// Comments, raw strings, strings, and the characters that would look like the start of one.
static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r###"(?s)//[^\n]*|\br##".*?"##|\br#".*?"#|\br"[^"]*"|"(?:\\.|[^"\\])*"|'(?:\\.|")'"###)
});
static TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}"));
static USE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(pub(?:\([^)]*\))? )?\buse ([^;<]+);"));
static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+(?:::\w+)+"));
static INNERMOST_GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r"([\w:]*)\{([^{}]*)\}"));

struct Import {
    is_public: bool,
    /// What the importing file calls it.
    name: String,
    path: ModulePath,
}

pub struct Sources {
    /// Without comments, strings and tests.
    pub code: BTreeMap<ModulePath, String>,
    imports: BTreeMap<ModulePath, Vec<Import>>,
}

impl Sources {
    pub fn of_library() -> Self {
        let root = project_path("pkg");
        let all = format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()));
        Self::new(glob::glob(&all).unwrap().map(|file| {
            let file = file.unwrap();
            let name = file
                .strip_prefix(&root)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            (name, std::fs::read_to_string(file).unwrap())
        }))
    }

    /// From each file's path in the library, and its text.
    pub fn new(files: impl Iterator<Item = (String, String)>) -> Self {
        let mut sources = Self {
            code: BTreeMap::new(),
            imports: BTreeMap::new(),
        };
        for (name, text) in files {
            let parts = name.trim_end_matches(".rs").split('/');
            let module: ModulePath = parts
                .filter(|part| !["mod", "lib"].contains(part))
                .map(Into::into)
                .collect();
            if !module
                .iter()
                .any(|part| part == "tests" || part == "testing")
            {
                let code = PROSE.replace_all(&text, "");
                sources
                    .code
                    .insert(module, TESTS.replace_all(&code, "").into());
            }
        }
        let imports = sources
            .code
            .keys()
            .map(|module| (module.clone(), sources.read_imports(module)));
        sources.imports = imports.collect();
        sources
    }

    fn read_imports(&self, module: &ModulePath) -> Vec<Import> {
        let mut imports = Vec::new();
        for statement in USE.captures_iter(&self.code[module]) {
            for leaf in leaves(&statement[2]) {
                let (written, alias) = leaf.split_once('=').unwrap_or((&leaf, ""));
                let written = written.trim_end_matches("::self");
                let name = if alias.is_empty() {
                    written.rsplit("::").next().unwrap()
                } else {
                    alias
                };
                if let Some(path) = self.absolute(module, written) {
                    imports.push(Import {
                        is_public: statement.get(1).is_some(),
                        name: name.into(),
                        path,
                    });
                }
            }
        }
        imports
    }

    /// `None` for a path that starts with another crate, a type or an imported name.
    fn absolute(&self, module: &ModulePath, written: &str) -> Option<ModulePath> {
        let first = written.split("::").next()?;
        let is_child = self
            .code
            .contains_key(&[&module[..], &[first.into()]].concat());
        if !is_child && !["crate", "super", "self"].contains(&first) {
            return None;
        }
        let mut path = module.clone();
        for part in written.split("::") {
            match part {
                "crate" => path.clear(),
                "super" => _ = path.pop(),
                "self" => {}
                name => path.push(name.into()),
            }
        }
        Some(path)
    }

    /// Where `path` leads if it starts with a name that `module` imports.
    fn through_import(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let (first, rest) = path.split_first()?;
        let import = self.imports[module]
            .iter()
            .find(|import| import.name == *first)?;
        Some([&import.path, rest].concat())
    }

    /// The file that defines what `path` names, through any re-exports.
    fn file_of(&self, path: &[String]) -> ModulePath {
        let length = (0..=path.len())
            .rfind(|length| self.code.contains_key(&path[..*length]))
            .unwrap();
        let (module, rest) = path.split_at(length);
        match self.through_import(module, rest) {
            Some(original) => self.file_of(&original),
            None => module.into(),
        }
    }

    /// The files whose items `module` names. Declaring a child, or passing on its items, is no use of it.
    pub fn used_by(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        let mut paths = Vec::new();
        let body = USE.replace_all(&self.code[module], "");
        let words: BTreeSet<&str> = body
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .collect();
        for import in &self.imports[module] {
            let is_passed_on = import.is_public && import.path.starts_with(module);
            if !is_passed_on || words.contains(import.name.as_str()) {
                paths.push(import.path.clone());
            }
        }
        for written in PATH.find_iter(&body) {
            let parts: ModulePath = written.as_str().split("::").map(Into::into).collect();
            let path = self.absolute(module, written.as_str());
            paths.extend(path.or_else(|| self.through_import(module, &parts)));
        }
        let files = paths.iter().map(|path| self.file_of(path));
        files.filter(|file| file != module).collect()
    }
}

/// `a::{b, c::{d as e}}` as `a::b` and `a::c::d=e`.
fn leaves(tree: &str) -> Vec<String> {
    let mut text: String = tree.replace(" as ", "=").split_whitespace().collect();
    while let Some(group) = INNERMOST_GROUP.captures(&text) {
        let members = group[2]
            .split_terminator(',')
            .map(|member| format!("{}{member}", &group[1]));
        let flat = members.collect::<Vec<_>>().join(",");
        let range = group.get(0).unwrap().range();
        text.replace_range(range, &flat);
    }
    text.split_terminator(',').map(Into::into).collect()
}
