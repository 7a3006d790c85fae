//! Finds a template or a ClusterClass file, and renders it.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::ClassRef;
use crate::capi::api::GROUP;
use crate::capi::provider::{Document, Release, Vendor, retarget};
use crate::capi::variables::{MissingVariables, Rendered, Text, Variables};
use crate::error::Problem;
use crate::object::{Fields, names};

const DEFAULT_FILE: &str = "cluster-template.yaml";

pub struct Template {
    pub text: Text,
}

impl Template {
    /// From a text at hand, such as a ConfigMap's. `source` names it in errors.
    pub fn from_text(source: &str, text: &str) -> Result<Self> {
        Ok(Self {
            text: Text::parse(source, text)?,
        })
    }

    pub fn from_document(document: &Document) -> Result<Self> {
        Self::from_text(&document.source, &document.text()?)
    }

    pub async fn from_release(release: &Release, flavor: Option<&str>) -> Result<Self> {
        Self::from_document(&fetch_flavor(release, flavor).await?)
    }

    /// The flavors of a release that can be listed. `None` among them is its default template.
    pub async fn flavors(release: &Release) -> Option<BTreeSet<Option<String>>> {
        let flavor_of = |file: &String| {
            if file == DEFAULT_FILE {
                return Some(None);
            }
            let name = file.strip_prefix("cluster-template-")?;
            Some(Some(name.strip_suffix(".yaml")?.to_owned()))
        };
        let files = release.file_names().await?;
        Some(files.iter().filter_map(flavor_of).collect())
    }

    /// The files of `release` for the classes that this template needs. It works while variables are missing.
    /// A class that the release lacks has no file.
    pub async fn classes(
        &self,
        release: Option<&Release>,
        variables: &Variables,
        namespace: &str,
    ) -> Result<Vec<(ClassRef, Option<Self>)>> {
        let mut classes = Vec::new();
        for class in ClassRef::needed_by(&self.text.sketch(variables), namespace) {
            let document = match release {
                Some(release) if names::is_file_name(&class.name) => {
                    release.file(&class.file_name()).await?
                }
                _ => None,
            };
            classes.push((
                class,
                document.as_ref().map(Self::from_document).transpose()?,
            ));
        }
        Ok(classes)
    }

    /// The names of its ClusterClasses, if it holds no Cluster. It works while variables are missing.
    pub fn bare_classes(&self, variables: &Variables) -> Vec<String> {
        let objects = self.text.sketch(variables);
        if objects.iter().any(|object| object.is(GROUP, "Cluster")) {
            return Vec::new();
        }
        let classes = objects.iter().filter(|it| it.is(GROUP, "ClusterClass"));
        classes.map(|class| class.name().into()).collect()
    }

    /// This file's objects, moved to `namespace`.
    pub fn render(&self, variables: &Variables, namespace: &str) -> Result<Rendered> {
        let mut rendered = self.text.render(variables)?;
        ensure!(
            !rendered.objects.is_empty(),
            "the template `{}` holds no objects",
            self.text.source()
        );
        retarget(&mut rendered.objects, namespace)?;
        Ok(rendered)
    }

    /// The objects of each class that it needs, then its own, with the missing variables of all reported together.
    /// A class that the management cluster `has` is left as it is. One that is nowhere is given back, for the
    /// caller to judge: the step's manifests may bring it.
    pub async fn render_with_classes(
        &self,
        release: Option<&Release>,
        variables: &Variables,
        namespace: &str,
        has: impl AsyncFn(&ClassRef) -> Result<bool>,
    ) -> Result<(Rendered, BTreeSet<ClassRef>)> {
        let (mut parts, mut absent, mut missing) =
            (Vec::new(), BTreeSet::new(), MissingVariables::default());
        let own = missing.note(self.render(variables, namespace))?;
        for (class, file) in self.classes(release, variables, namespace).await? {
            match file {
                _ if has(&class).await? => {}
                Some(file) => {
                    let variables = variables
                        .overridden_by(&[("NAMESPACE".into(), class.namespace.clone())].into());
                    parts.extend(missing.note(file.render(&variables, &class.namespace))?);
                }
                None => drop(absent.insert(class)),
            }
        }
        missing.finish()?;
        let mut all = Rendered::default();
        for part in parts.into_iter().chain(own) {
            all.objects.extend(part.objects);
            all.used.extend(part.used);
        }
        Ok((all, absent))
    }

    /// Adds a flavor to `vendor`, with the classes that it may need.
    pub async fn vendor_flavor(
        release: &Release,
        flavor: Option<&str>,
        variables: &Variables,
        vendor: &mut Vendor,
    ) -> Result<()> {
        let document = fetch_flavor(release, flavor).await?;
        vendor.add_release_file(release, &file_name(flavor), &document)?;
        let template = Self::from_document(&document)?;
        vendor.images.add_text(None, &template.text, variables);
        template.vendor_classes(release, variables, vendor).await
    }

    /// A class's name may come from a variable that is set only at run time, so all that can be listed are added.
    pub async fn vendor_classes(
        &self,
        release: &Release,
        variables: &Variables,
        vendor: &mut Vendor,
    ) -> Result<()> {
        let objects = self.text.sketch(variables);
        let mut files: BTreeSet<_> = ClassRef::needed_by(&objects, "")
            .iter()
            .map(ClassRef::file_name)
            .collect();
        let needed = files.clone();
        if !files.is_empty() {
            let listed = release.file_names().await.into_iter().flatten();
            files.extend(
                listed.filter(|name| name.starts_with("clusterclass-") && name.ends_with(".yaml")),
            );
        }
        for name in files {
            if let Some(document) = release.file(&name).await? {
                vendor.add_release_file(release, &name, &document)?;
                if needed.contains(&name) {
                    let class = Self::from_document(&document)?;
                    vendor.images.add_text(None, &class.text, variables);
                }
            }
        }
        Ok(())
    }
}

fn file_name(flavor: Option<&str>) -> String {
    flavor.map_or(DEFAULT_FILE.into(), |flavor| {
        format!("cluster-template-{flavor}.yaml")
    })
}

async fn fetch_flavor(release: &Release, flavor: Option<&str>) -> Result<Document> {
    let name = file_name(flavor);
    if let Some(document) = release.file(&name).await? {
        return Ok(document);
    }
    let flavors = Template::flavors(release).await.unwrap_or_default();
    let flavors = Vec::from_iter(flavors.into_iter().flatten());
    let hint = match &flavors[..] {
        [] => "check `flavor` against the release's files, or name a file in `template`".into(),
        flavors => format!("its flavors are `{}`", flavors.join("`, `")),
    };
    bail!(Problem::new(format!("{release} has no `{name}`")).hint(hint))
}
