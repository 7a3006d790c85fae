use super::*;
use crate::porter::{Goal, OutputSource};
use crate::source::{PruneBy, Work};

fn read(action: &str, step: &str, templates: Templates) -> (Option<ReadStep>, Findings) {
    let value = serde_yaml::from_str(&format!("{{{step}}}")).unwrap();
    let action = &ActionName(action.into());
    read_step(
        &value,
        StepReader {
            action,
            templates,
            is_included: false,
            folder: None,
        },
    )
}

fn meant(action: &str, step: &str) -> Step {
    let (read, findings) = read(action, step, Templates::Rendered);
    assert_eq!(findings.errors, [""; 0], "{step}");
    read.unwrap().step
}

#[test]
fn the_action_and_the_fields_choose_the_work() {
    let work = |action, step| meant(action, step).work;
    assert!(matches!(
        work("install", "description: none"),
        Work::Nothing
    ));
    assert!(
        matches!(work("uninstall", "applySet: shop"), Work::Remove(remove) if remove.set.is_some())
    );
    assert!(matches!(
        work("uninstall", "move: {to: {context: b}}"),
        Work::Move(_)
    ));
    assert!(matches!(
        work("backup", "export: {path: out}"),
        Work::Export(_)
    ));
    let pruning = |action, step| match work(action, step) {
        Work::Deploy(deploy) => deploy.pruning,
        _ => panic!("`{step}` deploys nothing"),
    };
    let by_selector = "manifests: [a], prune: true, selector: app=web";
    assert!(
        matches!(pruning("upgrade", by_selector), PruneBy::Selector(text) if text == "app=web")
    );
    assert!(matches!(pruning("install", by_selector), PruneBy::Nothing));
    assert!(
        matches!(pruning("install", "manifests: [a], applySet: shop"), PruneBy::Set(name) if name == "shop")
    );
    assert!(matches!(
        pruning("install", "manifests: [a], applySet: ''"),
        PruneBy::Nothing
    ));
}

#[test]
fn defaults_are_filled_in_once() {
    assert!(meant("dry-run", "manifests: [a]").is_dry_run);
    assert!(!meant("dry-run", "manifests: [a], dryRun: 'false'").is_dry_run);
    let options = meant("upgrade", "manifests: [a], gracePeriod: 0").options;
    assert_eq!(
        (options.force, options.grace_period, options.validate),
        (true, Some(0), true)
    );
    let step = meant(
        "install",
        "waitFor: [{resource: job/a, condition: Failed=False}], outputs: [{name: k, kubeConfigOf: prod}]",
    );
    assert!(
        matches!(&step.waits[0].goal, Goal::Condition { name, status } if name == "Failed" && status == "False")
    );
    assert!(
        matches!(&step.outputs[0].source, OutputSource::KubeConfigOf { cluster, .. } if cluster == "prod")
    );
}

#[test]
fn a_step_that_contradicts_itself_or_would_be_misread_has_an_error() {
    for (step, expected) in [
        ("manifests: [a], prune: true", "`prune` needs a `selector`"),
        (
            "manifests: [a], prune: true, selector: a, applySet: s",
            "keep one of them",
        ),
        (
            "manifests: [a], force: true, gracePeriod: 5",
            "`gracePeriod` must be 0",
        ),
        ("manifests: [a], export: {path: b}", "each stand alone"),
        ("applySet: shop", "would remove the whole set"),
        ("manifests: [a], namespce: b", "did you mean `namespace`?"),
        ("manifests: [a], kubeContext: b", "did you mean `context`?"),
        ("manifests: [a], ctx: b", "did you mean `context`?"),
        ("manifests: [a], dryRun: ''", "`dryRun` is empty"),
        (
            "manifests: [a], namespace: Shop",
            "is not a valid `namespace`",
        ),
        (
            "manifests: [a], namespace: '${ bundle.parameters.n }'",
            "Porter has not filled in",
        ),
        ("waitFor: ready", "has nothing to wait for"),
        ("waitFor: [{resource: web}]", "is not `TYPE/NAME`"),
        (
            "outputs: [{name: a, report: changes, wait: true}]",
            "`outputs[0].wait` does nothing",
        ),
        (
            "outputs: [{name: a, resourceType: pod}]",
            "`outputs[0]`: give either",
        ),
    ] {
        let errors = read("upgrade", step, Templates::Rendered)
            .1
            .errors
            .join("\n");
        assert!(errors.contains(expected), "{step}: {errors}");
    }
}

#[test]
fn a_field_that_waits_for_its_value_is_not_judged() {
    let step =
        "manifests: [a], namespace: '${ bundle.outputs.n }', providers: ['${ bundle.outputs.p }']";
    assert_eq!(
        read("upgrade", step, Templates::Unrendered).1.errors,
        [""; 0]
    );
}
