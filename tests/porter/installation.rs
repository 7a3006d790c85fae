//! An installation that Porter keeps in MongoDB, and runs through a command driver in place of Docker.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Porter, with_porter};
use super::image::{Image, write};
use crate::support::{Outcome, Request, Response, Running, Server, peer};

/// Only ever used in a private network.
const DATABASE_PORT: &str = "27017";
const NAME: &str = "tested";

pub struct Installation {
    pub porter: Porter,
    _driver: Server,
    last_run: Arc<Mutex<Option<Outcome>>>,
}

/// Calls `test` in a private network, with a Porter that has this mixin and a database.
pub fn with_storage(test: impl FnOnce(Porter)) {
    let Some(mongod) = peer("mongod") else { return };
    with_porter(|porter| {
        let mut command = porter.sandbox.command(mongod);
        command.args([
            "--bind_ip",
            "127.0.0.1",
            "--port",
            DATABASE_PORT,
            "--nounixsocket",
            "--dbpath",
        ]);
        let mut database = Running::start(command.arg(porter.sandbox.folder("cache")), "");
        database.wait_until_it_says("Waiting for connections");
        let storage =
            json!({"url": format!("mongodb://127.0.0.1:{DATABASE_PORT}"), "timeout": 120});
        let config = json!({
            "default-storage": "local",
            "default-secrets-plugin": "filesystem",
            "storage": [{"name": "local", "plugin": "mongodb", "config": storage}],
        });
        write(&porter.home(), "config.json", config.to_string());
        test(porter.with_mixin());
    });
}

impl Installation {
    /// `credentials` has the source of each, such as `{"kubeconfig": {"path": "…"}}`.
    pub fn new(porter: Porter, image: Image, credentials: Value) -> Self {
        let last_run = Arc::new(Mutex::new(None));
        let noted = last_run.clone();
        let driver = Server::http(move |request| {
            let outcome = operate(&image, request);
            let response = Response::status(if outcome.code == Some(0) { 200 } else { 500 })
                .body(outcome.to_string());
            *noted.lock().unwrap() = Some(outcome);
            response
        });
        let forward = r#"curl --silent --fail-with-body -H Expect: -H "Outputs: $CNAB_OUTPUT_DIR" --data-binary @-"#;
        porter.sandbox.script(
            "cnab-test",
            &format!(
                "[ \"$1\" = --handles ] && echo docker && exit\n{forward} {}",
                driver.url()
            ),
        );

        let entries = credentials.as_object().unwrap().iter();
        let entries: Vec<Value> = entries
            .map(|(name, source)| json!({"name": name, "source": source}))
            .collect();
        let set = json!({"schemaType": "CredentialSet", "schemaVersion": "1.0.1", "name": NAME, "credentials": entries});
        let file = write(&porter.home(), "credentials.json", set.to_string());
        porter
            .run(&["credentials", "apply", file.to_str().unwrap()])
            .success();
        Self {
            porter,
            _driver: driver,
            last_run,
        }
    }

    /// Runs an action, and returns what its container did. Porter must agree on whether it succeeded, though
    /// it reports no failure of a dry run.
    #[track_caller]
    pub fn act(&self, action: &str, parameters: &[&str]) -> Outcome {
        let mut arguments = match action {
            "install" | "upgrade" | "uninstall" => vec![action],
            _ => vec!["invoke", "--action", action],
        };
        arguments.extend([
            NAME,
            "--driver",
            "test",
            "--cnab-file",
            ".cnab/bundle.json",
            "--credential-set",
            NAME,
        ]);
        arguments.extend(
            parameters
                .iter()
                .flat_map(|parameter| ["--param", parameter]),
        );
        let client = self
            .porter
            .sandbox
            .spawn(&arguments, "")
            .wait_at_most(Duration::from_secs(1000));
        // Porter may lose the end of what a command driver prints.
        let container = self
            .last_run
            .lock()
            .unwrap()
            .take()
            .unwrap_or_else(|| panic!("no container ran for {client}"));
        assert_eq!(
            client.code == Some(0),
            container.code == Some(0) || action == "dry-run",
            "{client}"
        );
        container
    }

    /// An output as Porter has stored it.
    #[track_caller]
    pub fn output(&self, name: &str) -> String {
        self.porter
            .run(&[
                "installations",
                "output",
                "show",
                name,
                "--installation",
                NAME,
            ])
            .success()
            .stdout
    }
}

/// Carries out the operation that the driver was given.
fn operate(image: &Image, request: &Request) -> Outcome {
    let operation = request.json();
    let map = |key: &str| -> BTreeMap<String, String> {
        serde_json::from_value(operation[key].clone()).unwrap_or_default()
    };
    let container = image.run(&map("environment"), &map("files"));
    for path in map("outputs").keys() {
        if let Some(value) = container.read(path) {
            write(Path::new(request.header("Outputs").unwrap()), path, &value);
        }
    }
    container.outcome
}
