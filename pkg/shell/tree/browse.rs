//! Listing folders and reading files.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::path::{ClusterFolder, Inside, TreePath};
use super::state::ClusterTree;
use crate::error::Problem;
use crate::object::secrets::MASK;
use crate::object::{Fields, ObjectId, mask};
use crate::settings::nearest;
use crate::shell::live::OTHER;
use crate::{ui, yaml};

/// The fields of a kubeadm configuration that Cluster API keeps outside Secrets, although they are secret.
const SECRET_FIELDS: [&str; 3] = ["token", "tlsBootstrapToken", "passwd"];

impl ClusterTree {
    /// What is in a folder, by name.
    pub async fn list(&self, path: &TreePath) -> Result<Vec<TreePath>> {
        let mut found = BTreeSet::new();
        match path {
            TreePath::Root => {
                let providers = self.link.lists().await?.providers().await?.into_keys();
                let used = self
                    .clusters()
                    .await?
                    .into_iter()
                    .map(|folder| folder.provider);
                found.extend(providers.chain(used).map(TreePath::Provider));
            }
            TreePath::Provider(provider) => {
                let mut folders = self.clusters().await?;
                folders.retain(|folder| folder.provider == *provider);
                found.extend(folders.iter().map(|folder| folder.at(Inside::Folder)));
            }
            TreePath::Cluster(folder, Inside::Folder) => {
                let files = [Inside::Objects, Inside::Plan, Inside::Spec, Inside::Status];
                found.extend(files.map(|inside| folder.at(inside)));
            }
            TreePath::Cluster(folder, Inside::Objects) => {
                let objects = self.objects(folder, None).await?;
                found.extend(
                    objects
                        .iter()
                        .map(|object| folder.at(Inside::Kind(object.kind().into()))),
                );
            }
            TreePath::Cluster(folder, Inside::Kind(kind)) => {
                for object in self.objects(folder, Some(kind)).await? {
                    found.insert(folder.at(Inside::Object {
                        kind: kind.clone(),
                        name: object.name().into(),
                    }));
                }
            }
            TreePath::Cluster(..) => bail!("`{path}` is not a folder"),
        }
        Ok(found.into_iter().collect())
    }

    /// One entry of a folder. Where that may be large, it is not listed for this.
    pub async fn child(&self, parent: &TreePath, name: &str) -> Result<Option<TreePath>> {
        match parent {
            TreePath::Root
                if self
                    .link
                    .lists()
                    .await?
                    .providers()
                    .await?
                    .contains_key(name) =>
            {
                Ok(Some(TreePath::Provider(name.into())))
            }
            TreePath::Provider(provider) => {
                let Ok(folder) = ClusterFolder::parse(provider, name, &self.home().await?) else {
                    return Ok(None);
                };
                let is_here = folder.name == name
                    && self.folder_of(&folder.id).await?.as_ref() == Some(&folder);
                Ok(is_here.then(|| folder.at(Inside::Folder)))
            }
            TreePath::Cluster(folder, Inside::Objects) => {
                let has_any = !self.objects(folder, Some(name)).await?.is_empty();
                Ok(has_any.then(|| folder.at(Inside::Kind(name.into()))))
            }
            _ => Ok(self
                .list(parent)
                .await?
                .into_iter()
                .find(|entry| entry.name() == name)),
        }
    }

    /// A path as it is typed in the folder `from`.
    pub async fn resolve(&self, from: &TreePath, typed: &str) -> Result<TreePath> {
        let mut path = if typed.starts_with('/') {
            TreePath::Root
        } else {
            from.clone()
        };
        for name in typed.split('/') {
            path = match name {
                "" | "." => continue,
                ".." => path.parent(),
                _ => match self.child(&path, name).await? {
                    Some(child) => child,
                    None => bail!(self.absent(&path, name).await?),
                },
            };
        }
        Ok(path)
    }

    /// The cluster that `typed` names, which need not exist.
    pub async fn cluster_named(&self, from: &TreePath, typed: &str) -> Result<ClusterFolder> {
        let name_at = typed
            .trim_end_matches('/')
            .rfind('/')
            .map_or(0, |slash| slash + 1);
        let (parent, name) = (
            self.resolve(from, &typed[..name_at]).await?,
            typed[name_at..].trim_end_matches('/'),
        );
        let (TreePath::Provider(provider), false) = (&parent, matches!(name, "." | "..")) else {
            let child = match parent {
                TreePath::Root => None,
                _ => Some(self.resolve(from, typed).await?),
            };
            if let Some(TreePath::Cluster(folder, Inside::Folder | Inside::Spec)) = child {
                return Ok(folder);
            }
            let problem = Problem::new(format!("`{typed}` is not a cluster's folder"));
            bail!(problem.hint("clusters are in their provider's folder, as in `/aws/prod`"));
        };
        let folder = ClusterFolder::parse(provider, name, &self.home().await?)?;
        if let Some(taken) = self.folder_of(&folder.id).await? {
            ensure!(
                taken == folder,
                Problem::new(format!("the cluster `{name}` is `{taken}`"))
                    .hint("a name can be used only once in a namespace")
            );
        }
        Ok(folder)
    }

    /// `None` once the file is gone.
    pub async fn read(&self, path: &TreePath) -> Result<Option<String>> {
        match path {
            TreePath::Cluster(folder, Inside::Spec) => {
                Ok(self.spec(folder).await?.map(|(text, _)| text))
            }
            TreePath::Cluster(folder, Inside::Plan) => self.plan_text(folder).await.map(Some),
            TreePath::Cluster(folder, Inside::Status) => match self.live(folder).await? {
                Some((lists, cluster)) => Ok(Some(ui::status_file(&lists.status(&cluster).await?))),
                None => Ok(self
                    .draft(folder)
                    .await?
                    .map(|_| "a draft; `save` creates the cluster\n".into())),
            },
            TreePath::Cluster(folder, Inside::Object { kind, name }) => {
                let objects = self.objects(folder, Some(kind)).await?;
                let found = objects.iter().find(|object| object.name() == name);
                Ok(found.map(|object| object_text(object)))
            }
            _ => bail!(Problem::new(format!("`{path}` is a folder")).hint("`ls` lists it")),
        }
    }

    /// A few words on a provider or a cluster.
    pub async fn describe(&self, path: &TreePath) -> Result<String> {
        let mut words = Vec::new();
        match path {
            TreePath::Provider(name) => {
                let mut providers = self.link.lists().await?.providers().await?;
                words.extend(providers.remove(name).unwrap_or_default());
            }
            TreePath::Cluster(folder, Inside::Folder) => {
                if let Some((lists, cluster)) = self.live(folder).await? {
                    let status = lists.status(&cluster).await?;
                    words.push(ui::health_name(status.health).to_owned());
                    words.extend(status.summary);
                }
                words.extend(self.draft(folder).await?.map(|_| "draft".into()));
            }
            _ => {}
        }
        Ok(words.join(", "))
    }

    /// The context's namespace.
    async fn home(&self) -> Result<String> {
        Ok(self.link.lists().await?.client().context.namespace.clone())
    }

    /// All that exist or have a draft.
    async fn clusters(&self) -> Result<Vec<ClusterFolder>> {
        let live = self.link.lists().await?.clusters().await?;
        let mut ids = BTreeSet::from_iter(live.iter().map(|cluster| cluster.id()));
        ids.extend(self.drafts().await?.clusters()?);
        let mut folders = Vec::new();
        for id in &ids {
            folders.extend(self.folder_of(id).await?);
        }
        Ok(folders)
    }

    pub(super) async fn folder_of(&self, id: &ObjectId) -> Result<Option<ClusterFolder>> {
        let lists = self.link.lists().await?;
        let provider = match lists.cluster(id).await? {
            Some(cluster) => Some(
                lists
                    .provider_of(&cluster, &lists.providers().await?)
                    .await?,
            ),
            // A draft that cannot be read must not hide all other clusters.
            None => match self.drafts().await?.read(id) {
                Ok(draft) => draft.map(|draft| draft.provider),
                Err(_) => Some(OTHER.into()),
            },
        };
        let home = &lists.client().context.namespace;
        Ok(provider.map(|provider| ClusterFolder::new(&provider, id.clone(), home)))
    }

    async fn objects(&self, folder: &ClusterFolder, kind: Option<&str>) -> Result<Vec<Rc<Value>>> {
        let Some((lists, cluster)) = self.live(folder).await? else {
            return Ok(Vec::new());
        };
        lists
            .objects(&cluster, kind)
            .await
            .with_context(|| format!("cannot list the objects of `{folder}`"))
    }

    async fn absent(&self, parent: &TreePath, name: &str) -> Result<Problem> {
        let names = Vec::from_iter(self.list(parent).await?.iter().map(TreePath::name));
        let hint = match (nearest(name, names.iter().map(String::as_str)), parent) {
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, TreePath::Root) => "`init --providers=NAME` installs a provider".into(),
            (None, TreePath::Provider(_)) => "`config NAME` starts a new cluster".into(),
            (None, _) => "`ls` shows what is there".into(),
        };
        Ok(Problem::new(format!("there is no `{name}` in `{parent}`")).hint(hint))
    }
}

fn object_text(object: &Value) -> String {
    let mut shown = mask::masked_alone(object);
    mask_secret_fields(&mut shown);
    yaml::to_yaml(&shown)
}

fn mask_secret_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask_secret_fields),
        Value::Object(fields) => {
            for (key, field) in fields {
                if field.is_string() && SECRET_FIELDS.contains(&key.as_str()) {
                    *field = MASK.into();
                }
                mask_secret_fields(field);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kubeadm_configuration_shows_no_token_or_password() {
        let kubeadm = json!({
            "initConfiguration": {"bootstrapTokens": [{"token": "first.one"}]},
            "joinConfiguration": {"discovery": {"tlsBootstrapToken": "second.one"}},
            "users": [{"name": "ops", "passwd": "third.one"}],
        });
        let text = object_text(&json!({"spec": {"kubeadmConfigSpec": kubeadm}}));
        assert!(!text.contains(".one") && text.contains("ops"), "{text}");
    }
}
