//! `lint -f porter.yaml`, which knows the whole bundle and its folder.

use super::*;

fn lint(mixin: &Mixin, rest: &str) -> Outcome {
    let head = "schemaVersion: 1.0.1\nmixins: [exec, kubernetes]\n";
    mixin.write("bundle/porter.yaml", format!("{head}{}", dedent(rest)));
    mixin.run(&["lint", "-f", "bundle/porter.yaml", "-o", "text"], "")
}

#[test]
fn a_missing_folder_is_an_error_unless_something_may_make_it() {
    let mixin = Mixin::offline();
    mixin.write("bundle/there/a.yaml", "");
    let step =
        |entries: &str| format!("{{kubernetes: {{description: App, manifests: [{entries}]}}}}");
    lint(&mixin, &format!("install: [{}]", step("/cnab/app/absent")))
        .exits_with(1)
        .prints("error: `install` step 1 (App): `manifests`: the bundle's folder has no `/cnab/app/absent`\n")
        .prints("bundle/porter.yaml: 1 error, 0 warnings\n");
    lint(
        &mixin,
        &format!("install: [{{exec: {{}}}}, {}]", step("absent")),
    )
    .success()
    .prints("warning: `install` step 1");
    let files = "files: [{url: 'http://127.0.0.1:1/a', destination: fetched/a.yaml}]";
    let fine = step("there, /cnab/app/there/*.yaml, ./fetched, 'http://127.0.0.1:1/b'");
    lint(&mixin, &format!("{files}\ninstall: [{fine}]"))
        .success()
        .prints("no problems");
}

#[test]
fn a_reference_that_porter_cannot_fill_in_is_an_error() {
    let bundle = "
        parameters: [{name: replicas}, {name: app, type: object}, {name: later, applyTo: [upgrade]}]
        install:
          - kubernetes:
              manifests: ['${ bundle.parameters.app.folder }']
              variables:
                A: ${ bundle.parameters.replica }
                B: ${ bundle.parameters.later }
                C: ${ bundle.credentials.token }
    ";
    lint(&Mixin::offline(), bundle)
        .exits_with(1)
        .prints("`bundle.parameters.replica` is not declared; did you mean `replicas`?")
        .prints("`bundle.parameters.later` has no value in `install`")
        .prints("`bundle.credentials.token` is not declared")
        .prints("3 errors");
}

#[test]
fn a_terminal_gets_text_and_a_pipe_json() {
    let mixin = Mixin::offline();
    mixin.write(
        "porter.yaml",
        "{mixins: [kubernetes], install: [{kubernetes: {manifests: [a]}}]}",
    );
    mixin
        .spawn_on_terminal("lint")
        .wait()
        .exits_with(1)
        .prints("porter.yaml: 1 error, 0 warnings");
    assert_eq!(
        mixin.run(&["lint"], "").exits_with(1).json()[0]["Code"],
        "kubernetes-200"
    );
}
