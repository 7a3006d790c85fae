//! The Dockerfile lines that `porter build` asks for.

use anyhow::Result;

use super::config::usable_config;
use super::input::Input;
use crate::kubectl::{CONFIG_VARIABLE, Config, KindSource};

const INSTALL_KUBECTL: &str = include_str!("../../templates/install-kubectl.sh");
const INSTALL_KIND: &str = include_str!("../../templates/install-kind.sh");
const MIRROR_SECRET: &str = "--mount=type=secret,id=KUBERNETES_MIXIN_MIRROR ";

/// The Dockerfile lines for Porter's `build` payload.
pub fn build(input: &Input) -> Result<String> {
    dockerfile_lines(&usable_config(input.config())?)
}

/// Lines that install kubectl and perhaps kind, and carry the configuration to run time, where Porter does not pass it.
///
/// Nothing is copied from the author's text. Each value is parsed and printed again in a form that has no quote,
/// backslash, `$` or line break, and stands in single quotes, where neither Docker nor the shell expands anything.
fn dockerfile_lines(config: &Config) -> Result<String> {
    let client = config.client_release()?;
    let extras: Vec<String> = config
        .extra_releases()?
        .iter()
        .map(ToString::to_string)
        .collect();
    let mirror = config.public_mirror()?;

    let mut carried = config.clone();
    for version in carried
        .client_version
        .iter_mut()
        .chain(&mut carried.extra_client_versions)
    {
        *version = version.trim().to_owned();
    }
    carried.mirror = config.mirror.as_ref().map(|_| mirror.to_string());

    let secret = if config.mirror.is_some() {
        MIRROR_SECRET
    } else {
        ""
    };
    let start = format!(
        "RUN {secret}set -eu; mirror='{mirror}'; client='{client}'; extras='{}';",
        extras.join(" ")
    );
    let with_kind = |mirror: &str| {
        let first = INSTALL_KUBECTL.trim_end();
        format!("{first};\nkind_mirror='{mirror}';\n{INSTALL_KIND}")
    };
    let script = match config.kind_source()? {
        None => INSTALL_KUBECTL.to_owned(),
        Some(KindSource::BesideKubectl) => with_kind(""),
        Some(KindSource::Own(mirror)) => with_kind(&mirror.to_string()),
    };
    let script = script
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let run = [start.as_str()]
        .into_iter()
        .chain(script)
        .collect::<Vec<_>>()
        .join(" \\\n    ");
    // ENV comes last, so that changing `dynamicDownload` does not download everything again.
    Ok(format!(
        "{run}\nENV {CONFIG_VARIABLE}='{}'\n",
        serde_json::to_string(&carried)?
    ))
}
