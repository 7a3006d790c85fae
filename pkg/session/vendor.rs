//! The `vendor` command.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use crate::capi::provider::{
    Catalog, CatalogSettings, Gaps, ImageList, Label, OperatorSetting, Provider, ProviderEntry,
    ProviderType, Release, Vendor, check_has_no_credentials, choose_with_implied, implied,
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
use crate::yaml::Reader;

/// What has been gathered so far.
#[derive(Default)]
struct Gathering {
    vendor: Vendor,
    releases: Vec<Release>,
    /// The providers that come with the core provider, and so follow it to each version.
    added: BTreeSet<Label>,
    /// The kubeconfigs and contexts of the clusters that have a core provider by now.
    initialised: BTreeSet<(Option<String>, Option<String>)>,
}

/// Gives the container images that the bundle uses, under their original names.
pub async fn vendor(scripts: &[Script], to: &Path) -> Result<BTreeSet<String>> {
    let gathering = Gathering::of(scripts, Some(to)).await?;
    gathering.vendor.write(to)?;
    gathering.vendor.images.warn_of_gaps();
    let images = &gathering.vendor.images.found;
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

/// The images that the bundle's clusters would pull, after its steps' `images`. Nothing is written.
pub(super) async fn images(scripts: &[Script]) -> Result<ImageList> {
    Ok(Gathering::of(scripts, None).await?.vendor.images)
}

impl Gathering {
    /// With nowhere to copy to, it is for the images alone.
    async fn of(scripts: &[Script], to: Option<&Path>) -> Result<Self> {
        let mut scripts = Vec::from_iter(scripts);
        scripts.sort_by_key(|script| !script.action.is_install());
        let mut gathering = Self::default();
        for script in scripts {
            // Providers and clusters are removed by name, and what is removed pulls nothing.
            let needed: &[&str] = match (script.action.is_uninstall(), to) {
                (true, Some(_)) => &["manifests"],
                (true, None) => continue,
                (false, Some(_)) => &["providers", "manifests", "clusters"],
                (false, None) => &["providers", "manifests", "clusters", "images"],
            };
            for (index, step) in readable_steps(script, needed)?.iter().enumerate() {
                let added = gathering.add_step(step, to).await;
                added.with_context(|| format!("`{}` step {}", script.action, index + 1))?;
            }
        }
        Ok(gathering)
    }

    /// What a step's `repository` has is taken from there, also where it is the very one to be written.
    async fn add_step(&mut self, step: &StepFields, to: Option<&Path>) -> Result<()> {
        self.vendor.images.overrides = step.images.clone();
        self.add_local_images(step, to.is_some()).await;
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
        let is_target = |location: &str| {
            let is_at = |to| whole(Path::new(location)) == whole(to);
            !location.contains("://") && to.is_some_and(is_at)
        };
        let gaps = match given(&step.repository) {
            None => Gaps::Refused,
            Some(location) if is_target(location) => Gaps::Extended,
            // One that serves the step needs no other host, not even to rule out a file that is optional.
            Some(_)
                if self
                    .add_from(step, &step.catalog_settings(), to)
                    .await
                    .is_ok() =>
            {
                return Ok(());
            }
            Some(_) => Gaps::Filled,
        };
        self.add_from(
            step,
            &CatalogSettings {
                gaps,
                ..step.catalog_settings()
            },
            to,
        )
        .await
    }

    async fn add_from(
        &mut self,
        step: &StepFields,
        settings: &CatalogSettings,
        to: Option<&Path>,
    ) -> Result<()> {
        let catalog = Catalog::open(settings, &variables::environment()).await?;
        if to.is_none() {
            self.vendor.images.overrides = catalog.images.clone();
        }
        let own = self.add_providers(step, &catalog).await?;
        for entry in &step.clusters {
            self.add_template(&entry.check()?, &own, &catalog).await?;
        }
        if let Some(url) = given(&step.clusterctl_config).filter(|it| manifest::is_url(it))
            && to.is_some()
        {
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
            let mut reader = Reader::new(step.variables.as_ref());
            let objects = reader.read(&document.text()?, &document.source);
            self.vendor.images.add_read(objects.map_err(Into::into));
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
        self.added
            .extend(added.iter().filter(|it| !it.is_core()).cloned());
        if named.iter().any(|provider| provider.label.is_core()) {
            let mut following = implied(&named);
            following.retain(|label| self.added.contains(label) && !added.contains(label));
            added.extend(following);
        }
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
            self.vendor.add_tool(&catalog.cert_manager().await?)?;
        }
        if let Some(wanted) = OperatorSetting::check(step.operator.as_ref())? {
            self.vendor.add_tool(&catalog.operator(&wanted).await?)?;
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
                self.vendor
                    .images
                    .add_text(None, &template.text, &variables);
                for release in &releases {
                    template
                        .vendor_classes(release, &variables, &mut self.vendor)
                        .await?;
                }
            }
            TemplateSource::ConfigMap { .. } => event::warn(format_args!(
                "the template of `{}` is in a ConfigMap, so its images may not be listed",
                cluster.name
            )),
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
    async fn add_local_images(&mut self, step: &StepFields, is_copying: bool) {
        let mut entries = step.manifests.iter().chain(&step.kustomize);
        if entries.any(|entry| has_template(entry)) {
            let gap = "a path in `manifests` or `kustomize` has a template with no value";
            self.vendor.images.gaps.insert(gap.into());
        }
        let is_local = |entry: &&String| {
            !has_template(entry) && manifest::urls(std::slice::from_ref(entry)).is_empty()
        };
        let manifests: Vec<String> = step.manifests.iter().filter(is_local).cloned().collect();
        let (kustomize, remote): (Vec<String>, Vec<String>) = step
            .kustomize
            .iter()
            .filter(|entry| !has_template(entry))
            .cloned()
            .partition(|entry| !is_copying || Path::new(entry).exists());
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
        let loaded = manifest::load(&sources).await;
        self.vendor.images.add_read(loaded.map(|it| it.objects));
    }
}
