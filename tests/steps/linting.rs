//! What `lint` finds in a bundle.

use super::*;

#[test]
fn lint_is_silent_on_a_sound_bundle_and_on_templates() {
    assert_eq!(
        lint("actions: {install: [], upgrade: [], uninstall: []}"),
        []
    );
    let templated = "manifests: '${ a }', wait: '{{ b }}', timeout: '${ c }', namespace: '${ d }', selector: '${ e }', \
        providers: ['cluster-api:${ f }'], waitFor: '${ g }', clusters: [{name: '${ h }', workerMachineCount: '${ i }'}]";
    assert_eq!(lint_step("upgrade", templated), []);
}

#[test]
fn lint_locates_its_findings() {
    let payload =
        "actions: {status: [{kubernetes: {}}, {kubernetes: {description: Look, valdate: true}}]}";
    let results = Mixin::offline().run(&["lint"], payload).success().json();
    assert_eq!(
        results[0]["Location"],
        json!({"Action": "status", "Mixin": "kubernetes", "StepNumber": 2, "StepDescription": "Look"})
    );
    assert_eq!(
        (&results[0]["Level"], &results[0]["Message"]),
        (
            &json!(2),
            &json!("unknown key `valdate`; did you mean `validate`?")
        )
    );
}

#[test]
fn an_unknown_key_is_an_error_only_where_no_old_bundle_can_have_it() {
    for (fields, level) in [
        ("name: extra, manifests: [a]", 2),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', surpress-output: true}]",
            2,
        ),
        ("name: extra, manifests: [a], serverSide: true", 0),
        ("waitFor: [{resource: a/b, conditon: Ready}]", 0),
        ("manifests: [a], dry-run: true", 0),
        ("manifests: [a], dryrun: true", 0),
        ("manifests: [a], timeot: 3", 2),
        ("manifets: [a]", 0),
        ("manifests: [a], namspace: a", 0),
        ("manifests: [a], ns: a", 0),
        ("manifests: [a], kubeconfig: a", 0),
        ("manifests: [a], contxt: a", 0),
        ("manifests: [a], kube-context: a", 0),
        ("manifests: [a], selecter: a", 0),
        ("manifests: [a], labelSelector: a", 0),
        ("manifests: [a], waitfor: ready", 0),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', namepsace: e}]",
            0,
        ),
    ] {
        let findings = lint_step("install", fields);
        assert!(
            matches!(&findings[..], [(found, message)] if *found == level && message.contains("unknown key")),
            "{fields}: {findings:?}"
        );
    }
}

#[test]
fn lint_finds_contradictions_and_bad_values() {
    for (fields, expected) in [
        ("force: true, gracePeriod: 5", "`gracePeriod` must be 0"),
        ("manifests: [a], prune: true", "needs a `selector`"),
        (
            "manifests: [a], prune: true, selector: a=b, force: true",
            "cannot be used with `force`",
        ),
        (
            "manifests: [a], prune: true, selector: a=b, serverSide: true",
            "cannot be used with `serverSide`",
        ),
        ("applySet: shop", "would remove the whole set"),
        (
            "applySet: shop, manifests: [a, null]",
            "whose objects would be pruned",
        ),
        (
            "applySet: shop, manifests: [a], kustomize: ''",
            "whose objects would be pruned",
        ),
        (
            "applySet: shop, manifests: '[\"a\", null]'",
            "whose objects would be pruned",
        ),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', path: e, base64decode: true}]",
            "unknown key",
        ),
        ("manifests: [a], move: {to: {context: b}}", "stand alone"),
        (
            "move: {to: {context: b}, clusters: []}",
            "`move.clusters` is empty",
        ),
        (
            "move: {to: {context: b}, clusters: null}",
            "`move.clusters` is empty",
        ),
        ("timeout: soon", "is not a duration"),
        ("wait: perhaps", "`wait` must be `true` or `false`"),
        ("waitFor: [{resource: web}]", "is not `TYPE/NAME`"),
        (
            "outputs: [{name: ../a, report: changes}]",
            "usable as a file name",
        ),
        (
            "outputs: [{name: a, resourceType: b}]",
            "`outputs[0]`: give either",
        ),
    ] {
        let findings = lint_step("upgrade", fields);
        assert!(
            findings
                .iter()
                .any(|(level, message)| *level == 0 && message.contains(expected)),
            "{fields}: {findings:?}"
        );
    }
    let shared = lint(
        "actions: {install: [{kubernetes: {manifests: [a], applySet: s}}, {kubernetes: {manifests: [b], applySet: s}}]}",
    );
    assert!(shared[0].1.contains("step 1 has the same `applySet`"));
    assert!(
        lint("config: {clientVersion: 1.30}")[0]
            .1
            .contains("put it in quotes")
    );
    assert_eq!(lint("config: {dynamicDownloads: {disabled: true}}")[0].0, 0);
    assert!(
        lint("config: {clientVersion: v1.15.5}")[0]
            .1
            .contains("older than v1.20.0")
    );
    assert_eq!(lint("config: {colour: blue}")[0].0, 2);
}

#[test]
fn a_field_with_nothing_to_act_on_is_an_error() {
    for (action, fields, expected) in [
        ("status", "waitFor: ready", "nothing to wait for"),
        (
            "install",
            "import: {path: a}, waitFor: [ready]",
            "nothing to wait for",
        ),
        (
            "install",
            "manifests: [a], images: {all: {repository: a}}",
            "`images.all` does nothing",
        ),
        (
            "install",
            "clusters: [{name: a}], certManager: external",
            "`certManager` does nothing",
        ),
        (
            "install",
            "kustomize: [a], recursive: true",
            "`recursive` does nothing",
        ),
        (
            "install",
            "waitFor: [{resource: a/b}], variables: {A: b}",
            "`variables` does nothing",
        ),
        (
            "upgrade",
            "providers: [cluster-api], prune: true",
            "`prune` does nothing",
        ),
        (
            "uninstall",
            "clusters: [{name: a}], selector: a=b",
            "`selector` does nothing",
        ),
        (
            "uninstall",
            "manifests: [a], deleteCRDs: true",
            "`deleteCRDs` does nothing",
        ),
        (
            "install",
            "outputs: [{name: a, kubeConfigOf: b, base64Decode: true}]",
            "base64Decode` does nothing",
        ),
        (
            "install",
            "waitFor: [{resource: a/b, condition: A=False, value: 'True'}]",
            "keep one of them",
        ),
        ("install", "manifests: [a], dryRun: ", "`dryRun` is empty"),
        (
            "uninstall",
            "manifests: [a], dryRun: ''",
            "`dryRun` is empty",
        ),
    ] {
        let findings = lint_step(action, fields);
        assert!(
            findings
                .iter()
                .any(|(level, text)| *level == 0 && text.contains(expected)),
            "{fields}: {findings:?}"
        );
    }
    for (action, fields) in [
        (
            "install",
            "selector: a=b, outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}'}]",
        ),
        ("install", "manifests: null, variables: {A: b}"),
        ("uninstall", "applySet: a, variables: {A: b}"),
    ] {
        assert!(
            lint_step(action, fields)
                .iter()
                .all(|(level, _)| *level != 0),
            "{fields}"
        );
    }
}
