//! Runtime extensions: finding them, and calling the hooks that a plan may call.

mod forward;
mod wire;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use self::wire::{CallFailure, ExtensionClient};
use super::fields::Dotted;
use super::view::{Fate, Memo, View};
use crate::capi::api::RUNTIME_GROUP;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, FieldsMut, ObjectId, Selector, secret};

pub use wire::Hook;

const KIND: &str = "ExtensionConfig";

/// The URL at which to reach an extension instead, by the name of its ExtensionConfig.
pub type Endpoints = BTreeMap<String, String>;

/// What happens to a Cluster, as far as lifecycle hooks go.
#[derive(Clone, Copy)]
pub enum LifecycleEvent {
    Create,
    Upgrade,
    Delete,
}

impl LifecycleEvent {
    /// Names to print. They are not `Hook`s, so nothing can call them.
    fn hook_names(self) -> &'static [&'static str] {
        match self {
            Self::Create => &["BeforeClusterCreate", "AfterControlPlaneInitialized"],
            Self::Upgrade => &[
                "BeforeClusterUpgrade",
                "BeforeControlPlaneUpgrade",
                "AfterControlPlaneUpgrade",
                "BeforeWorkersUpgrade",
                "AfterWorkersUpgrade",
                "AfterClusterUpgrade",
            ],
            Self::Delete => &["BeforeClusterDelete"],
        }
    }
}

/// The ExtensionConfigs whose handlers the patches of `class` name.
pub fn configs_of(class: &Value) -> impl Iterator<Item = ObjectId> {
    let externals = class
        .list_at("spec.patches")
        .iter()
        .map(|patch| &patch["external"]);
    let handlers =
        externals.flat_map(|external| Hook::ALL.map(|hook| external.text_at(hook.class_field())));
    handlers
        .filter_map(|handler| handler.split_once('.'))
        .map(|(_, config)| config_id(config))
}

fn config_id(name: &str) -> ObjectId {
    ObjectId::new(RUNTIME_GROUP, KIND, "", name)
}

pub struct Extensions<'a> {
    view: &'a View<'a>,
    endpoints: &'a Endpoints,
    discovered: Memo<String, Rc<Extension>>,
    registered: Memo<String, Rc<Vec<(String, String)>>>,
    warned: RefCell<HashSet<String>>,
}

struct Extension {
    config: Rc<Value>,
    handlers: Vec<Value>,
    /// Or why there is none.
    connection: Result<ExtensionClient, Problem>,
}

impl<'a> Extensions<'a> {
    pub fn new(view: &'a View<'a>, endpoints: &'a Endpoints) -> Self {
        Self {
            view,
            endpoints,
            discovered: Memo::default(),
            registered: Memo::default(),
            warned: RefCell::default(),
        }
    }

    /// Calls the handler that a patch's `external` names for `hook`.
    /// Gives null when it names none, or when the call fails and the handler's policy is `Ignore`.
    pub async fn call(
        &self,
        hook: Hook,
        external: &Value,
        namespace: &str,
        request: impl FnOnce() -> Value,
    ) -> Result<Value> {
        let Some(full_name) = external[hook.class_field()]
            .as_str()
            .filter(|name| !name.is_empty())
        else {
            return Ok(Value::Null);
        };
        let (name, config) = full_name
            .split_once('.')
            .with_context(|| format!("`{full_name}` is not HANDLER.EXTENSION"))?;
        let extension = self.discover(config).await?;
        let handler = extension
            .handlers
            .iter()
            .find(|handler| handler["name"] == name);
        let handler =
            handler.with_context(|| format!("the extension `{config}` has no handler `{name}`"))?;
        let registered = handler.text_at("requestHook.hook");
        ensure!(
            registered == hook.name(),
            "`{full_name}` handles `{registered}`, not `{}`",
            hook.name()
        );
        ensure!(
            self.serves(&extension.config, namespace).await?,
            "the `namespaceSelector` of the extension `{config}` does not match the namespace \
             `{namespace}`"
        );

        let mut request = request();
        for settings in [extension.config.at("spec.settings"), &external["settings"]] {
            for (key, value) in settings.as_object().into_iter().flatten() {
                request
                    .map_at(&["settings"])
                    .insert(key.clone(), value.clone());
            }
        }
        let result = match &extension.connection {
            Ok(connection) => {
                connection
                    .call(hook, name, handler["timeoutSeconds"].as_u64(), request)
                    .await
            }
            Err(why) => Err(CallFailure::NoAnswer(why.clone())),
        };
        match result {
            Err(CallFailure::NoAnswer(why)) if handler["failurePolicy"] == "Ignore" => {
                let context =
                    format!("the plan lacks the answer of `{full_name}`, whose policy is `Ignore`");
                self.warn_once(full_name, why.within(context));
                Ok(Value::Null)
            }
            result => result
                .map_err(anyhow::Error::from)
                .with_context(|| format!("`{full_name}`")),
        }
    }

    fn warn_once(&self, subject: &str, warning: Problem) {
        if self.warned.borrow_mut().insert(subject.into()) {
            event::warn(warning);
        }
    }

    /// The lifecycle hooks that a real run would call, each with its handler.
    pub async fn lifecycle_handlers(&self, event: LifecycleEvent, namespace: &str) -> Vec<String> {
        let read = async { Ok(Rc::new(self.handlers_for(namespace).await)) };
        let handlers = self
            .registered
            .get(namespace.into(), read)
            .await
            .unwrap_or_default();
        let in_order = event
            .hook_names()
            .iter()
            .flat_map(|name| handlers.iter().filter(move |(hook, _)| hook == name));
        in_order
            .map(|(hook, handler)| format!("{hook} ({handler})"))
            .collect()
    }

    /// Each hook with the full name of a handler. An extension is asked only where the controller has not yet.
    async fn handlers_for(&self, namespace: &str) -> Vec<(String, String)> {
        let warn = |error: anyhow::Error| {
            let warning = Problem::of(&error).within("some skipped hooks may not be listed");
            self.warn_once(&warning.to_string(), warning);
        };
        let mut all = Vec::new();
        for config in self
            .view
            .list(RUNTIME_GROUP, KIND, "")
            .await
            .map_err(warn)
            .unwrap_or_default()
        {
            if !self.serves(&config, namespace).await.unwrap_or(true) {
                continue;
            }
            let mut handlers = self.recorded_handlers(&config);
            if handlers.is_empty() {
                let discovered = self.discover(config.name()).await.map_err(warn);
                handlers = discovered
                    .map(|extension| extension.handlers.clone())
                    .unwrap_or_default();
            }
            all.extend(handlers.iter().map(|handler| {
                (
                    handler.text_at("requestHook.hook").into(),
                    format!("{}.{}", handler.text_at("name"), config.name()),
                )
            }));
        }
        all
    }

    /// What the controller's last discovery found, unless the plan changes the ExtensionConfig.
    fn recorded_handlers(&self, config: &Value) -> Vec<Value> {
        let is_changing = self
            .view
            .planned(&config.id())
            .is_some_and(|planned| planned.fate == Fate::Changed);
        let mut handlers = if is_changing {
            Vec::new()
        } else {
            config.list_at("status.handlers").to_vec()
        };
        for handler in &mut handlers {
            handler.put(
                "name",
                handler.text_at("name").split('.').next().map(str::to_owned),
            );
        }
        handlers
    }

    async fn discover(&self, name: &str) -> Result<Rc<Extension>> {
        let discover = async {
            let config = self.view.get("", &config_id(name)).await?;
            let config = config.with_context(|| {
                format!("the ExtensionConfig `{name}` is neither planned nor live")
            })?;
            let attempt = async {
                let authority = self.authority(&config).await?;
                let redirect = self.endpoints.get(name).map(String::as_str);
                let connection =
                    ExtensionClient::open(&config, &authority, redirect, self.view.live).await?;
                anyhow::Ok((connection.discover().await?, connection))
            };
            let (handlers, connection) = match attempt
                .await
                .with_context(|| format!("the extension `{name}`"))
            {
                Ok((handlers, connection)) => (handlers, Ok(connection)),
                // Their failure policies decide whether the plan can do without them.
                Err(error) => match self.recorded_handlers(&config) {
                    handlers if handlers.is_empty() => return Err(error),
                    handlers => (handlers, Err(Problem::of(&error))),
                },
            };
            Ok(Rc::new(Extension {
                config,
                handlers,
                connection,
            }))
        };
        self.discovered.get(name.into(), discover).await
    }

    /// The certificates to trust, as PEM; empty for the system's.
    async fn authority(&self, config: &Value) -> Result<Vec<u8>> {
        let bundle = config.text_at("spec.clientConfig.caBundle");
        let source = config.annotation("runtime.cluster.x-k8s.io/inject-ca-from-secret");
        let injected = source.and_then(|source| source.split_once('/'));
        let (Some((namespace, name)), "") = (injected, bundle) else {
            return STANDARD.decode(bundle).context("`caBundle` is not base64");
        };
        let secret = self
            .view
            .get("v1", &ObjectId::new("", "Secret", namespace, name))
            .await?
            .unwrap_or_default();
        secret::value(&secret, "ca.crt").with_context(|| {
            format!(
                "its CA is to come from `ca.crt` in the Secret `{namespace}/{name}`, which is not \
                 there"
            )
        })
    }

    async fn serves(&self, config: &Value, namespace: &str) -> Result<bool> {
        let selector = config.at("spec.namespaceSelector");
        if super::fields::is_unset(selector) {
            return Ok(true);
        }
        let known = self
            .view
            .get("v1", &ObjectId::new("", "Namespace", "", namespace))
            .await?;
        let mut object = known.map_or(json!({}), |object| object.as_ref().clone());
        object.set_label("kubernetes.io/metadata.name", namespace);
        Ok(Selector::from_label_selector(selector)?.matches(&object))
    }
}
