//! Included files, whose templates the mixin fills in while Porter runs the bundle.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use super::client::with_porter;
use super::image::Image;
use super::running::{mirror, texts};
use crate::include::lay_out;
use crate::support::{Cluster, config_map, peer, unique};

const DB: &str = r#"{"password": "field-Fd61"}"#;

fn kubeconfig_of(cluster: &Cluster) -> BTreeMap<String, String> {
    let kubeconfig = fs::read_to_string(cluster.kubeconfig()).unwrap();
    texts(&[("/home/nonroot/.kube/config", &kubeconfig)])
}

#[test]
fn porter_runs_one_file_in_every_action_and_gets_its_outputs() {
    with_porter(|porter| {
        let (porter, cluster, mirror) = (porter.with_mixin(), Cluster::shared(), mirror());
        let namespace = unique("included");
        lay_out(&porter.sandbox, ".");
        let steps = fs::read_to_string(porter.sandbox.path("steps/page.yaml")).unwrap();
        let misspelt = steps.replace("parameters.text", "parameters.txet");
        porter.sandbox.write("steps/page.yaml", misspelt);
        let refused = porter.run(&["build", "--force"]).failure();
        refused.prints("steps/page.yaml: step 1: `bundle.parameters.txet` is not declared");
        porter.sandbox.write("steps/page.yaml", steps);

        let image = Image::build(&porter, &mirror);
        let run = |action: &str, text: &str, db: &str| {
            let variables = [
                ("CNAB_ACTION", action),
                ("NAMESPACE", &namespace),
                ("TEXT", text),
                ("DB", db),
            ];
            image.run(&texts(&variables), &kubeconfig_of(cluster))
        };
        let text = "0123\n- kubernetes: {manifests: [\"x\"]} #";
        let installed = run("install", text, DB);
        installed.outcome.success();
        let address = installed.read("/cnab/app/outputs/address").unwrap();
        let page = format!("configmap/at-{}", String::from_utf8(address).unwrap());
        assert_eq!(
            cluster.get(&page, &namespace).unwrap()["data"],
            json!({"text": text, "password": "field-Fd61"})
        );

        let mark = cluster.mark();
        run("status", text, DB).outcome.success();
        let planned = run("dry-run", text, r#"{"password": "next-Ge72"}"#).outcome;
        planned.success().prints("1 to update").never_says("Ge72");
        assert_eq!(mark.writes_in(&namespace), []);

        run("uninstall", "", DB).outcome.success();
        assert_eq!(cluster.get(&page, &namespace), None);
        run("uninstall", "", DB).outcome.success();
    });
}

#[test]
fn an_empty_parameter_beside_an_include_does_not_mean_the_current_context() {
    with_porter(|porter| {
        let (porter, mirror) = (porter.with_mixin(), mirror());
        porter
            .sandbox
            .write("deploy.yaml", "- kubernetes: {description: Nothing}");
        porter.write_bundle(
            "
            mixins: [kubernetes]
            parameters: [{name: context, type: string, default: prod}]
            install:
              - kubernetes:
                  description: Install
                  include: deploy.yaml
                  context: ${ bundle.parameters.context }
            uninstall: [{kubernetes: {description: Nothing}}]
            ",
        );
        let variables = texts(&[("CNAB_ACTION", "install"), ("CONTEXT", "")]);
        let installed = Image::build(&porter, &mirror).run(&variables, &BTreeMap::new());
        installed
            .outcome
            .failure()
            .logs("`context` is empty, since `bundle.parameters.context` is");
    });
}

/// `VALUES` stands for the templates.
const BESIDE_PORTER: &str = r#"
    mixins: [exec, kubernetes]
    custom: {look: {colour: blue}}
    images:
      web: {repository: acme.test/web, tag: v1, digest: "sha256:DIGEST"}
    parameters:
      - {name: my-count, type: integer, default: 1}
      - {name: file, type: string, path: /cnab/app/given, default: a}
    credentials: [{name: token, env: THE_TOKEN}]
    outputs: [{name: said, type: string}]
    install:
      - exec:
          description: Another mixin's output
          command: echo
          arguments: [hello]
          outputs: [{name: said, regex: '(h\w+)'}]
      - kubernetes:
          description: An output that the bundle does not declare
          outputs: [{name: phase, resourceType: ns, resourceName: default, jsonPath: "{.status.phase}"}]
      - kubernetes:
          description: Filled in by Porter
          namespace: NAMESPACE
          manifests: [a.yaml]
          variables: {NAME: porter, TEXT: "VALUES"}
      - kubernetes: {description: Filled in by the mixin, include: deploy.yaml}
    uninstall: [{kubernetes: {description: Nothing}}]
"#;

#[test]
fn an_included_file_gets_the_values_that_porter_gives_its_own_steps() {
    let Some(exec) = peer("exec-mixin") else {
        return;
    };
    with_porter(|porter| {
        let (porter, cluster, mirror) = (porter.with_mixin(), Cluster::shared(), mirror());
        porter.add_mixin("exec", &exec);
        let (namespace, digest) = (cluster.namespace(), "a".repeat(64));
        let references = "bundle.name bundle.version bundle.custom.look.colour installation.name \
            bundle.parameters.my-count bundle.parameters.file bundle.credentials.token env.HOME \
            bundle.outputs.said bundle.outputs.phase bundle.images.web.repository \
            bundle.images.web.tag bundle.images.web.digest";
        let values = references.split(' ').map(|it| format!("${{ {it} }} "));
        let values = values.collect::<Vec<_>>().concat();
        let fill = |text: &str| {
            let text = text.replace("VALUES", &values).replace("DIGEST", &digest);
            text.replace("NAMESPACE", &namespace)
        };
        porter.write_bundle(&fill(BESIDE_PORTER));
        let step =
            "{namespace: NAMESPACE, manifests: [a.yaml], variables: {NAME: mixin, TEXT: 'VALUES'}}";
        let manifest = config_map("${NAME}", "text: '${TEXT}'").to_string();
        porter
            .sandbox
            .write("deploy.yaml", fill(&format!("- kubernetes: {step}")));
        porter.sandbox.write("a.yaml", manifest);

        let mut files = kubeconfig_of(cluster);
        let [built, moved] =
            ["acme.test/web", "moved.test:5000/all"].map(|at| format!("{at}@sha256:{digest}"));
        let mapping = json!({built: moved}).to_string();
        files.insert("/cnab/app/relocation-mapping.json".into(), mapping);
        let variables = texts(&[
            ("CNAB_ACTION", "install"),
            ("PORTER_INSTALLATION_NAME", "mine"),
            ("PORTER_SAID_OUTPUT", "earlier"),
            ("MY_COUNT", "3"),
            ("THE_TOKEN", "token-Hf83"),
        ]);
        let installed = Image::build(&porter, &mirror).run(&variables, &files);
        installed.outcome.success().never_says("Hf83");
        let text = |name| cluster.get(name, &namespace).unwrap()["data"]["text"].clone();
        assert_eq!(text("configmap/mixin"), text("configmap/porter"));
        let expected = format!(
            "test 0.1.0 blue mine 3 /cnab/app/given token-Hf83 /home/nonroot hello Active \
             moved.test:5000/all v1 sha256:{digest} "
        );
        assert_eq!(text("configmap/mixin"), expected);
    });
}
