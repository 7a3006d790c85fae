//! The `vendor` command.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use crate::capi::provider::{
    Catalog, CatalogSettings, Gaps, Label, Provider, ProviderEntry, ProviderType, Release, Vendor,
    check_has_no_credentials, choose_with_implied, implied,
};
use crate::capi::template::{self, Template, TemplateSource};
use crate::capi::variables;
use crate::error::Problem;
use crate::event;
use crate::manifest::{self, Sources};
use crate::porter::readable_steps;
use crate::porter::{Script, StepFields};
use crate::settings::{given, has_template};
use crate::words::counted;

/// What has been gathered so far.
#[derive(Default)]
struct Gathering {
    vendor: Vendor,
    releases: Vec<Release>,
    /// The kubeconfigs and contexts of the clusters that have a core provider by now.
    initialised: BTreeSet<(Option<String>, Option<String>)>,
}

/// Gives the container images that the bundle uses.
pub async fn vendor(scripts: &[Script], to: &Path) -> Result<BTreeSet<String>> {
    let mut scripts = Vec::from_iter(scripts);
    scripts.sort_by_key(|script| !script.action.is_install());
    let mut gathering = Gathering::default();
    for script in scripts {
        // Providers and clusters are removed by name.
        let needed: &[&str] = if script.action.is_uninstall() {
            &["manifests"]
        } else {
            &["providers", "manifests", "clusters"]
        };
        for (index, step) in readable_steps(script, needed)?.iter().enumerate() {
            let added = gathering.add_step(step, to).await;
            added.with_context(|| format!("`{}` step {}", script.action, index + 1))?;
        }
    }
    gathering.vendor.write(to)?;
    let images = gathering.vendor.images();
    let releases: BTreeSet<String> = gathering.releases.iter().map(Release::to_string).collect();
    releases
        .iter()
        .for_each(|release| event::note(format_args!("copied {release}")));
    event::note(format_args!(
        "wrote `{}`; the bundle uses {}",
        to.display(),
        counted(images.len(), "image")
    ));
    Ok(images.clone())
}

impl Gathering {
    /// What a step's `repository` has is taken from there, also where it is the very one to be written.
    async fn add_step(&mut self, step: &StepFields, to: &Path) -> Result<()> {
        self.add_local_images(step).await;
        if step.providers.is_empty()
            && step.clusters.is_empty()
            && manifest::urls(&step.manifests).is_empty()
        {
            return Ok(());
        }
        let whole = |path: &Path| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let is_target =
            |location: &str| !location.contains("://") && whole(Path::new(location)) == whole(to);
        let gaps = match given(&step.repository) {
            None => Gaps::Refused,
            Some(location) if is_target(location) => Gaps::Extended,
            // One that serves the step needs no other host, not even to rule out a file that is optional.
            Some(_) if self.add_from(step, &step.catalog_settings()).await.is_ok() => return Ok(()),
            Some(_) => Gaps::Filled,
        };
        self.add_from(
            step,
            &CatalogSettings {
                gaps,
                ..step.catalog_settings()
            },
        )
        .await
    }

    async fn add_from(&mut self, step: &StepFields, settings: &CatalogSettings) -> Result<()> {
        let catalog = Catalog::open(settings, &variables::environment()).await?;
        let own = self.add_providers(step, &catalog).await?;
        for entry in &step.clusters {
            self.add_template(&entry.check()?, &own, &catalog).await?;
        }
        if let Some(url) = given(&step.clusterctl_config).filter(|it| manifest::is_url(it)) {
            let config = catalog.fetch(url).await?;
            check_has_no_credentials(&config)?;
            self.vendor.add_manifest(url, &config)?;
        }
        let urls = manifest::urls(&step.manifests);
        for (url, document) in urls
            .iter()
            .zip(try_join_all(urls.iter().map(|url| catalog.fetch(url))).await?)
        {
            self.vendor.add_manifest(url, &document)?;
        }
        if !own.is_empty() {
            self.initialised
                .insert((step.kube_config.clone(), step.context.clone()));
        }
        self.releases.extend(own);
        Ok(())
    }

    async fn add_providers(
        &mut self,
        step: &StepFields,
        catalog: &Catalog,
    ) -> Result<Vec<Release>> {
        let mut named = ProviderEntry::check_all(&step.providers)?;
        if named.is_empty() {
            return Ok(Vec::new());
        }
        let is_first = !self
            .initialised
            .contains(&(step.kube_config.clone(), step.context.clone()));
        let mut added = if is_first {
            implied(&named)
        } else {
            Vec::new()
        };
        added.retain(|label| self.releases_of(label).is_empty());
        named.retain(|provider| !provider.label.is_none());
        let core = self
            .releases_of(&Label::core())
            .last()
            .map(|core| core.contract);
        let releases = choose_with_implied(catalog, &named, &added, core).await?;
        for release in &releases {
            self.vendor
                .add_provider(release, &catalog.variables)
                .await?;
        }
        if !catalog.cert_manager_is_external() && (is_first || catalog.names_cert_manager()) {
            self.vendor
                .add_cert_manager(&catalog.cert_manager().await?)?;
        }
        Ok(releases)
    }

    fn releases_of(&self, label: &Label) -> Vec<Release> {
        self.releases
            .iter()
            .filter(|release| release.provider.label == *label)
            .cloned()
            .collect()
    }

    async fn add_template(
        &mut self,
        cluster: &template::CheckedEntry,
        own: &[Release],
        catalog: &Catalog,
    ) -> Result<()> {
        let releases = self.releases_for(cluster, own, catalog).await?;
        let variables = cluster.variables(&catalog.variables, "default")?;
        match &cluster.source {
            TemplateSource::Flavor(_) if releases.is_empty() => {
                bail!(
                    Problem::new(format!(
                        "cannot tell which provider has the template of `{}`",
                        cluster.name
                    ))
                    .hint("give it a `provider`")
                )
            }
            TemplateSource::Flavor(flavor) => {
                for release in &releases {
                    Template::vendor_flavor(
                        release,
                        flavor.as_deref(),
                        &variables,
                        &mut self.vendor,
                    )
                    .await?;
                }
            }
            TemplateSource::Location(location) => {
                let document = catalog.fetch(location).await?;
                self.vendor.add_manifest(location, &document)?;
                let template = Template::from_document(&document)?;
                for release in &releases {
                    template
                        .vendor_classes(release, &variables, &mut self.vendor)
                        .await?;
                }
            }
            TemplateSource::ConfigMap { .. } => {}
        }
        Ok(())
    }

    /// The releases that a cluster's template may come from: the step's own, or else any that may be installed by then.
    async fn releases_for(
        &self,
        cluster: &template::CheckedEntry,
        own: &[Release],
        catalog: &Catalog,
    ) -> Result<Vec<Release>> {
        let is_meant = |release: &&Release| match &cluster.provider {
            Some(Provider { label, version, .. }) => {
                release.provider.label == *label
                    && version
                        .as_ref()
                        .is_none_or(|version| *version == release.version)
            }
            None => release.provider.label.kind() == ProviderType::Infrastructure,
        };
        for candidates in [own, &self.releases] {
            let meant: Vec<Release> = candidates.iter().filter(is_meant).cloned().collect();
            if let Some(first) = meant.first() {
                let is_one_provider = meant
                    .iter()
                    .all(|release| release.provider.label == first.provider.label);
                return Ok(if is_one_provider { meant } else { Vec::new() });
            }
        }
        let Some(provider) = &cluster.provider else {
            return Ok(Vec::new());
        };
        let namesake = own
            .iter()
            .chain(&self.releases)
            .find(|release| release.provider.label == provider.label);
        let url = namesake.and_then(|release| release.provider.url.clone());
        catalog
            .choose(
                &[Provider {
                    url,
                    ..provider.clone()
                }],
                None,
            )
            .await
    }

    /// Local manifests are in the bundle already, and some may exist only when it runs.
    async fn add_local_images(&mut self, step: &StepFields) {
        let is_local = |entry: &&String| {
            !has_template(entry) && manifest::urls(std::slice::from_ref(entry)).is_empty()
        };
        let manifests: Vec<String> = step.manifests.iter().filter(is_local).cloned().collect();
        let (kustomize, remote): (Vec<String>, Vec<String>) = step
            .kustomize
            .iter()
            .cloned()
            .partition(|entry| Path::new(entry).exists());
        if !remote.is_empty() {
            event::warn(
                "a kustomization that is not a local folder is not copied, nor are its images listed",
            );
        }
        let variables = step.variables.as_ref();
        let sources = Sources {
            manifests: &manifests,
            kustomize: &kustomize,
            recursive: step.recursive,
            variables,
            local_copy: &|_| Ok(None),
        };
        match manifest::load(&sources).await {
            Ok(loaded) => self.vendor.add_images(&loaded.objects),
            Err(error) => event::warn(format_args!(
                "the list of images may be incomplete: {error:#}"
            )),
        }
    }
}
