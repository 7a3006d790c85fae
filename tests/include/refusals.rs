//! What is wrong with an `include`, as a run and both kinds of `lint` tell it.

use super::*;

const FOR_PORTER: &str = "actions: {install: [{kubernetes: {include: a.yaml}}]}";

#[track_caller]
fn refuses(mixin: &Mixin, message: &str) {
    mixin.run(&["lint"], "").failure().prints(message);
    let found = mixin.run(&["lint"], FOR_PORTER).success().prints(message);
    assert_eq!(found.json()[0]["Level"], 0);
}

#[test]
fn a_bad_file_is_named_with_its_step() {
    let mixin = Mixin::offline();
    bundle_with(&mixin, "", "include: a.yaml");
    mixin
        .run(&["render"], "")
        .failure()
        .logs("`a.yaml` does not exist");
    refuses(&mixin, "has no `a.yaml`");

    mixin.write("b.yaml", "- kubernetes: {include: ./a.yaml}");
    for (text, message) in [
        (
            "- kubernetes: {include: b.yaml}",
            "`a.yaml` includes `b.yaml` includes `./a.yaml`",
        ),
        (
            "- kubernetes: {include: c.yaml}",
            "a.yaml: step 1: `include`: `c.yaml` does not exist",
        ),
        ("", "`a.yaml` is not a list of steps"),
        ("install: []", "`a.yaml` is not a list of steps"),
        (
            "- exec: {command: ls}",
            "a.yaml: step 1: it must have the one key",
        ),
        ("- kubernetes: {a: [}", "a.yaml:1"),
        (
            "- kubernetes: {}\n- kubernetes: {colour: blue}",
            "a.yaml: step 2: unknown key `colour`",
        ),
        (
            "- kubernetes: {include: b.yaml, namespace: a}",
            "`namespace` cannot stand beside `include`",
        ),
        (
            "- kubernetes: {variables: {'${ env.HOME }': a}}",
            "has a template",
        ),
    ] {
        mixin.write("a.yaml", text);
        mixin.run(&["render"], "").failure().logs(message);
        refuses(&mixin, message);
    }
}

#[test]
fn lint_finds_the_references_that_porter_would_not_pass_on() {
    let mixin = Mixin::offline();
    let declarations = "parameters: [{name: old, applyTo: [upgrade]}]\noutputs: [{name: stored}]";
    bundle_with(&mixin, declarations, "include: a.yaml");
    for (reference, message) in [
        ("bundle.parameters.odl", "is not declared"),
        ("bundle.parameters.old", "has no value in `install`"),
        ("bundle.outputs.stored", "source: {output: stored}"),
        (
            "bundle.dependencies.db.outputs.host",
            "a dependency's output",
        ),
        ("NAME", "start with `bundle.`"),
    ] {
        let step = format!("- kubernetes: {{context: '${{ {reference} }}'}}");
        mixin.write("a.yaml", step);
        refuses(&mixin, message);
    }
}

#[test]
fn files_that_multiply_are_refused() {
    let mixin = Mixin::offline();
    for level in 0..15 {
        let step = format!("- kubernetes: {{include: {}.yaml}}\n", level + 1);
        mixin.write(&format!("{level}.yaml"), step.repeat(10));
    }
    mixin.write("15.yaml", "- kubernetes: {}");
    let outcome = mixin.step("install", "include: 0.yaml");
    outcome.failure().logs("the limit of 1000 steps");
}
