//! What was written to a `Cluster`, by the API server's own account.

use super::Cluster;
use serde_json::Value;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;

/// A request that the API server carried out: not a dry run, and not refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The plural, such as `deployments` or `deployments/status`.
    pub resource: String,
    /// For a Namespace, its own name.
    pub namespace: String,
    pub name: String,
    pub user: String,
    pub user_agent: String,
}

impl std::fmt::Display for Write {
    /// Such as `create configmaps/settings`.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}/{}", self.verb, self.resource, self.name)
    }
}

/// A point in the audit log.
pub struct AuditMark {
    log: PathBuf,
    offset: u64,
}

impl Cluster {
    pub fn mark(&self) -> AuditMark {
        let log = self.file("audit.log");
        AuditMark {
            offset: log.metadata().unwrap().len(),
            log,
        }
    }
}

impl AuditMark {
    /// The writes of the admin and of service accounts since the mark. In the shared cluster, use `writes_in`.
    pub fn writes(&self) -> Vec<Write> {
        let (mut log, mut bytes) = (File::open(&self.log).unwrap(), Vec::new());
        log.seek(SeekFrom::Start(self.offset)).unwrap();
        log.read_to_end(&mut bytes).unwrap();
        // Another test's line may be half written at either end.
        let events = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok());
        events
            .filter(took_effect)
            .map(|event| describe(&event))
            .collect()
    }

    pub fn writes_in(&self, namespace: &str) -> Vec<Write> {
        self.writes()
            .into_iter()
            .filter(|write| write.namespace == namespace)
            .collect()
    }
}

fn took_effect(event: &Value) -> bool {
    let in_url = event["requestURI"]
        .as_str()
        .is_some_and(|uri| uri.contains("dryRun="));
    let dry_run = in_url || event["requestObject"]["dryRun"].is_array();
    !dry_run
        && event["responseStatus"]["code"]
            .as_u64()
            .is_some_and(|code| code < 300)
}

fn describe(event: &Value) -> Write {
    let text = |pointer| {
        event
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned()
    };
    let resource = format!(
        "{}/{}",
        text("/objectRef/resource"),
        text("/objectRef/subresource")
    );
    Write {
        verb: text("/verb"),
        namespace: text(if resource == "namespaces/" {
            "/objectRef/name"
        } else {
            "/objectRef/namespace"
        }),
        resource: resource.trim_end_matches('/').to_owned(),
        name: text("/objectRef/name"),
        user: text("/user/username"),
        user_agent: text("/userAgent"),
    }
}
