//! The answers of `catalog`.

use anyhow::Result;
use serde_json::json;

use super::console::data;
use super::format::Format;
use super::tables::aligned;
use crate::event;
use crate::session::catalog::{CatalogPage, KnownProvider, NeededVariable, ReleaseContents};

pub fn show_catalog(page: &CatalogPage, format: Format) -> Result<()> {
    if format == Format::Json {
        return Ok(data(format!("{:#}\n", json!(page)))?);
    }
    match page {
        CatalogPage::Providers { providers } => data(provider_table(providers))?,
        CatalogPage::Versions { name, versions } => {
            data(versions.join("\n") + "\n")?;
            event::note(format_args!(
                "`kubernetes catalog {name}:VERSION` lists a release's flavors and variables"
            ));
        }
        CatalogPage::Release(release) => data(contents(release))?,
    }
    Ok(())
}

fn provider_table(providers: &[KnownProvider]) -> String {
    let rows = providers.iter().map(|it| [&it.name, it.kind, &it.url]);
    let rows = [["NAME", "TYPE", "URL"]].into_iter().chain(rows);
    aligned(rows.map(|row| row.map(String::from)))
}

fn contents(release: &ReleaseContents) -> String {
    let title = format!(
        "{} {} (contract {})",
        release.name, release.version, release.contract
    );
    let mut sections = vec![section(&title, &release.variables)];
    for flavor in &release.flavors {
        let title = match &flavor.name {
            Some(name) => format!("flavor {name}"),
            None => "default flavor".into(),
        };
        sections.push(section(&title, &flavor.variables));
    }
    sections.join("\n")
}

fn section(title: &str, variables: &[NeededVariable]) -> String {
    let row = |variable: &NeededVariable| {
        let need = match &variable.default {
            Some(default) => format!("default {default:?}"),
            None => "required".into(),
        };
        [format!("  {}", variable.name), need]
    };
    format!("{title}\n{}", aligned(variables.iter().map(row)))
}
