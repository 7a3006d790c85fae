//! One `kubectl apply` against the stand-in.

use std::process::Output;

use anyhow::Context;
use tokio::sync::Semaphore;

use super::input::{MergeInput, MergeOptions};
use super::loopback::Loopback;
use super::schemas::Schemas;
use super::stand_in::{MERGE_PATCH, STRATEGIC_MERGE_PATCH, StandIn};
use crate::client::resource::api_path;
use crate::client::transport::REPLY_DEADLINE;
use crate::client::{ApiError, ApiResource, Client, Write};
use crate::kubectl::{KubernetesVersion, Target};
use crate::object::mask::Redactor;
use crate::object::{CLIENT_SIDE_MANAGER, builtin};
use crate::os;
use crate::settings::Timeout;

/// Each kubectl takes some 70 MB.
static PROCESSES: Semaphore = Semaphore::const_new(4);

/// Older servers do not refuse unknown fields, so kubectl checks them against the schema.
const VALIDATING_SERVER: KubernetesVersion = KubernetesVersion::new(1, 25, 0);

/// Built-in groups whose types kubectl does not have.
const NOT_COMPILED_IN: [&str; 2] = ["apiextensions.k8s.io", "apiregistration.k8s.io"];

/// How kubectl starts the errors that print both objects whole.
const MERGE_FAILURES: [&str; 3] = [
    // k8s.io/kubectl, pkg/cmd/apply/patcher.go
    "creating patch with",
    // k8s.io/apimachinery, pkg/util/mergepatch/errors.go
    "conflicts with changes made",
    "precondition failed for",
];

pub struct Merger<'a> {
    client: &'a Client,
    options: MergeOptions,
    schemas: Schemas<'a>,
}

pub struct KubectlRun {
    /// One for each object, in order.
    pub writes: Vec<Option<Write>>,
    /// What kubectl had against one or more of the objects that have no write.
    pub failure: Option<ApiError>,
}

impl<'a> Merger<'a> {
    pub fn new(client: &'a Client, options: MergeOptions) -> Self {
        Self {
            client,
            options,
            schemas: Schemas::new(client),
        }
    }

    /// kubectl's compiled types merge just as well, without parsing megabytes of OpenAPI, if they are not older.
    pub async fn patches_by_schema(&self, resource: &ApiResource) -> bool {
        if !builtin::is_group(resource.group()) {
            return !self.takes_only_plain_patches(resource).await;
        }
        let (kubectl, server) = (self.client.kubectl_version, self.client.server_version);
        let is_older = (kubectl.major, kubectl.minor) < (server.major, server.minor);
        is_older || NOT_COMPILED_IN.contains(&resource.group())
    }

    /// True of a CRD's kinds, but not of an aggregated API's. kubectl would read the whole cluster's schema to learn
    /// what the group's own small document tells.
    async fn takes_only_plain_patches(&self, resource: &ApiResource) -> bool {
        let path = format!("/openapi/v3{}", api_path(&resource.api_version));
        let reading = self.schemas.get(&path);
        let Some(Ok(document)) = REPLY_DEADLINE.start().within(reading).await else {
            return false;
        };
        let document = String::from_utf8_lossy(&document);
        document.contains(MERGE_PATCH) && !document.contains(STRATEGIC_MERGE_PATCH)
    }

    /// Fails as a whole when the cause is none of the objects.
    pub async fn run(
        &self,
        batch: &[MergeInput<'_>],
        patches_by_schema: bool,
    ) -> Result<KubectlRun, ApiError> {
        let _permit = PROCESSES.acquire().await;
        let validates = self.options.validate && self.client.server_version < VALIDATING_SERVER;
        let flags = [
            format!("--openapi-patch={patches_by_schema}"),
            format!("--validate={validates}"),
            format!("--overwrite={}", self.options.overwrite),
        ];
        // An older kubectl asks for the schema even when it has no use for it.
        let schemas = if patches_by_schema || validates {
            Some(&self.schemas)
        } else {
            None
        };
        let stand_in = StandIn::new(batch, schemas);

        let limit = Timeout::seconds(REPLY_DEADLINE.as_seconds() + batch.len() as u64);
        let applying = self.apply(batch, &flags, &stand_in);
        let Some(output) = limit.start().within(applying).await else {
            let message = format!("`kubectl apply` did not finish within {limit}");
            return Err(ApiError::no_reply(message));
        };
        let output = output.map_err(|error| ApiError::refusal(format!("{error:#}")))?;

        let stderr = String::from_utf8_lossy(&output.stderr);
        let manifests = batch.iter().map(|object| object.desired);
        let redactor = Redactor::of(manifests.chain(batch.iter().filter_map(|object| object.live)));
        for line in stderr.lines() {
            if let Some(warning) = line.strip_prefix("Warning: ") {
                self.client.warn_once(&redactor.redact(warning));
            }
        }
        let failure = if !output.status.success() {
            if let Some(outage) = schemas.and_then(Schemas::transient_failure) {
                return Err(outage);
            }
            Some(self.explain(&stderr, &redactor))
        } else if !stand_in.was_asked_for_all() {
            Some(ApiError::refusal("`kubectl apply` passed it over"))
        } else {
            None
        };
        let ready = |write: Write| {
            write
                .manager(CLIENT_SIDE_MANAGER)
                .strict(self.options.validate)
        };
        let writes = stand_in.into_writes().map(|write| write.map(ready));
        Ok(KubectlRun {
            writes: writes.collect(),
            failure,
        })
    }

    async fn apply(
        &self,
        batch: &[MergeInput<'_>],
        flags: &[String],
        stand_in: &StandIn<'_>,
    ) -> anyhow::Result<Output> {
        let server = Loopback::bind()
            .await
            .context("cannot listen on loopback")?;
        let folder = tempfile::tempdir_in(os::private_folder()?)?;
        let kubeconfig = folder.path().join("kubeconfig");
        os::write_file(&kubeconfig, server.kubeconfig().as_bytes(), 0o600)?;
        let target = Target {
            context: None,
            kubeconfig: Some(kubeconfig),
        };

        // What the stand-in says about kinds must not end up in the user's cache.
        let cache = format!("--cache-dir={}", folder.path().display());
        let mut arguments = vec!["apply", "--filename=-", "--output=name", &cache];
        arguments.extend(flags.iter().map(String::as_str));
        // In a `List`, kubectl would validate them itself, and list CRDs to do so.
        let manifests = batch.iter().map(|object| format!("{}\n", object.desired));
        let input: String = manifests.collect();
        tokio::select! {
            output = self.client.kubectl.run(&target, &arguments, input.as_bytes()) => output,
            error = server.serve(async |request| stand_in.answer(request).await) => {
                Err(error).context("cannot take kubectl's connection on loopback")
            }
        }
    }

    /// kubectl has reached no server, so nothing that it says passes by itself.
    fn explain(&self, stderr: &str, redactor: &Redactor) -> ApiError {
        if !MERGE_FAILURES.iter().any(|words| stderr.contains(words)) {
            return ApiError::refusal(redactor.redact(&ApiError::from_kubectl(stderr).message));
        }
        ApiError::refusal(if self.options.overwrite {
            "kubectl cannot merge it with the live object"
        } else {
            "kubectl cannot merge it with the live object, and `overwrite` is false"
        })
    }
}
