//! Kustomizations, built by the kubectl on `PATH` so that `render` and a real run agree.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::files::printable;
use super::staging::{self, Staged};
use crate::error::Problem;
use crate::event::Activity;
use crate::kubectl::{Kubectl, Target};
use crate::yaml::{self, GivenVariables, limits};

/// kustomize quotes whole objects, patches and literals in its errors, so only what is known to hold no value is
/// shown: its fixed phrases, the names of files and objects, and line numbers.
const SAFE_TO_SHOW: [&str; 30] = [
    r"accumulating resources from '[^'\s]+'",
    r"accumulation of path '[^'\s]+'",
    r"in File: [\w./-]+",
    r"yaml: line \d+: [a-z ]+(?:'[:,\-\]}]'|<document start>)?",
    r"line \d+: mapping key",
    r"already defined at line \d+",
    r"(?:lstat|open|stat) [^\s:]+: (?:no such file or directory|permission denied|not a directory)",
    r"unable to find one of 'kustomization.yaml', 'kustomization.yml' or 'Kustomization'",
    r"Found multiple kustomization files",
    r"kustomization.yaml is empty",
    r"invalid Kustomization",
    r#"unknown field "\w+""#,
    r"cannot unmarshal \w+ into Go struct field [\w.]+",
    r"security; file '[^'\s]+' is not in or below '[^'\s]+'",
    r"cycle detected",
    r"already registered id: [\w.\[\]/-]+",
    r"no (?:resource )?matches (?:for Id|for OriginalId|strategic merge patch) \x22?[\w.\[\]/-]+",
    r"failed to find unique target for patch",
    r"unable to parse SM or JSON patch",
    r"(?:add|remove|replace|move|copy|test) operation does not apply",
    r"doc is missing (?:path|key)",
    r"missing (?:metadata\.name|kind|Resource metadata)",
    r"invalid literal source",
    r"illegally repeats the key",
    r"is not a valid key name",
    r"does not exist; cannot merge or replace",
    r"exists; behavior must be merge or replace",
    r"must specify --enable-helm|external plugins disabled",
    r"no 'git' program on path|failed to run '[\w/]*git|hit \w+ timeout",
    r"invalid map key",
];

/// What `kubectl kustomize` prints for a folder or a repository's URL.
pub async fn build(entry: &str) -> Result<String> {
    Ok(build_for(entry, None).await?.text)
}

pub(super) struct Built {
    pub text: String,
    /// Its resources that have nothing in them.
    pub blank_files: Vec<String>,
}

/// The same, for `Reader::read_kustomized` to fill `variables` into.
pub(super) async fn build_for(entry: &str, variables: Option<&GivenVariables>) -> Result<Built> {
    let name = printable(entry);
    check_local(entry, &name)?;
    let kubectl = Kubectl::on_path()?;
    let _activity = Activity::start(format_args!("building the kustomization `{name}`"));
    let Staged {
        copy,
        problem,
        blank_files,
    } = staging::stage(Path::new(entry), variables)?;
    let argument = match &copy {
        Some(copy) => copy.folder.display().to_string(),
        None if entry.starts_with('-') => format!("./{entry}"),
        None => entry.into(),
    };
    let failed = || format!("cannot run `{} kustomize`", kubectl.path.display());
    let mut child = kubectl
        .command(&Target::default(), &["kustomize", &argument])
        .spawn()
        .with_context(failed)?;
    let (output, errors) = tokio::try_join!(
        read_bounded(child.stdout.take()),
        read_bounded(child.stderr.take())
    )
    .with_context(failed)?;
    let text = yaml::decode(&output, &format!("kustomize {name}"))?;
    if !child.wait().await.with_context(failed)?.success() {
        let mut errors = String::from_utf8_lossy(&errors).into_owned();
        if let Some(copy) = &copy {
            errors = errors.replace(&copy.root.path().display().to_string(), "");
        }
        let problem = problem
            .map(|problem| format!("{problem:#}\n"))
            .unwrap_or_default();
        bail!(
            Problem::new(format!(
                "{problem}cannot build the kustomization `{name}`{}",
                safe_reason(&errors)?
            ))
            .hint(format!(
                "`kubectl kustomize {name}` gives the whole message, which may hold Secret values"
            ))
        );
    }
    problem.map_or(Ok(Built { text, blank_files }), Err)
}

fn check_local(entry: &str, name: &str) -> Result<()> {
    let path = Path::new(entry);
    let is_remote = entry.contains("://") || entry.contains('@') || entry.starts_with("github.com");
    ensure!(
        !entry.is_empty(),
        Problem::new("an entry of `kustomize` is empty")
            .hint("name a folder; is a parameter unset?")
    );
    ensure!(
        !path.is_file(),
        Problem::new(format!("`{name}` is a file"))
            .hint("`kustomize` takes the folder that holds `kustomization.yaml`")
    );
    ensure!(
        is_remote || path.exists(),
        Problem::new(format!("the kustomization `{name}` does not exist"))
            .hint("name the folder that holds `kustomization.yaml`")
    );
    Ok(())
}

/// Closes the pipe one byte past the limit, which ends the writer.
async fn read_bounded(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limits::FILE_BYTES as u64 + 1)
            .read_to_end(&mut bytes)
            .await?;
    }
    Ok(bytes)
}

fn safe_reason(errors: &str) -> Result<String> {
    let mut phrases: Vec<String> = Vec::new();
    for found in Regex::new(&SAFE_TO_SHOW.join("|"))?.find_iter(errors) {
        // A remote base is named by its URL, or by a path made from it.
        let words = found
            .as_str()
            .trim_end()
            .split('\'')
            .map(|part| part.split(' ').map(printable));
        let phrase = words
            .map(|words| words.collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
            .join("'");
        if !phrases.contains(&phrase) {
            phrases.push(phrase);
        }
    }
    Ok(phrases.iter().map(|phrase| format!(": {phrase}")).collect())
}
