use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::object::secrets;
use crate::testing::{jumble, seeded};

fn describe(before: &Value, after: &Value) -> String {
    Diff::between(before, after)
        .lines(Verbosity::Brief)
        .join("\n")
}

#[test]
fn fields_are_named_and_server_noise_is_left_out() {
    let state = |version: &str, labels: Value, containers: Value| json!({"metadata": {"resourceVersion": version, "labels": labels}, "spec": {"containers": containers}, "status": version});
    let before = state(
        "1",
        json!({"a.io/b": "c"}),
        json!([{"name": "web", "image": "a"}]),
    );
    let after = state(
        "2",
        json!(null),
        json!([{"name": "log"}, {"name": "web", "image": "b"}]),
    );
    assert_eq!(
        describe(&before, &after),
        "- metadata.labels[\"a.io/b\"]: \"c\"\n+ spec.containers[log].name: \"log\"\n~ \
         spec.containers[web].image: \"a\" -> \"b\""
    );
    assert!(is_same(
        &state("1", json!({}), json!([])),
        &state("2", json!({}), json!([]))
    ));
}

#[test]
fn an_item_that_comes_or_goes_leaves_the_others_unchanged() {
    let args = |args: &[&str]| json!({"args": args});
    assert_eq!(
        describe(&args(&["b", "c"]), &args(&["a", "b", "c"])),
        r#"+ args[0]: "a""#
    );
    assert_eq!(
        describe(&args(&["a", "b", "c"]), &args(&["a", "c"])),
        r#"- args[1]: "b""#
    );
    assert_eq!(
        describe(&args(&["a", "b"]), &args(&["x", "b"])),
        r#"~ args[0]: "a" -> "x""#
    );
}

#[test]
fn named_items_in_another_order_are_one_line() {
    let env = |names: [&str; 2]| json!({"env": names.map(|name| json!({"name": name}))});
    assert_eq!(
        describe(&env(["a", "b"]), &env(["b", "a"])),
        "~ env: reordered"
    );
}

#[test]
fn a_status_counts_only_where_it_is_written_like_any_field() {
    let state = |generation: u8, status: &str| json!({"apiVersion": "a.test/v1", "metadata": {"generation": generation}, "status": status});
    assert!(is_same(&state(1, "a"), &state(1, "b")));
    assert!(!is_same(&state(1, "a"), &state(2, "b")));
    assert_eq!(
        describe(&state(1, "a"), &state(2, "b")),
        r#"~ status: "a" -> "b""#
    );
}

#[test]
fn a_long_value_is_shown_where_it_differs() {
    let state = |word: &str| json!({"data": format!("{}{word}", "é".repeat(500))});
    assert!(describe(&state("old"), &state("new")).ends_with("éénew\""));
}

#[test]
fn a_cut_difference_is_counted() {
    let state = |letter: &str| json!({"data": letter.repeat(150)});
    let diff = Diff::between(&state("q"), &state("z"));
    assert!(diff.lines(Verbosity::Brief)[0].ends_with("zz... (51 more characters)"));
    assert!(diff.lines(Verbosity::Full)[0].contains(&"z".repeat(150)));
}

#[test]
fn items_without_names_go_by_their_key() {
    let before = json!({"ports": [{"port": 80, "to": 1}, {"port": 443, "to": 2}]});
    let after = json!({"ports": [{"port": 443, "to": 3}, {"port": 80, "to": 1}]});
    assert_eq!(
        describe(&before, &after),
        "~ ports[port=443].to: 2 -> 3\n~ ports: reordered"
    );
}

#[test]
fn what_cannot_be_seen_in_a_line_is_spelt_out() {
    assert_eq!(
        describe(&json!({"a": "x\r\n-\ny\n"}), &json!({"a": "x\n-\ny"})),
        "~ a:\n    - 1: x\\r\n    + 1: x\n    - 3: y\n    + 3: y (no line end)"
    );
}

#[test]
fn what_a_secret_replaces_is_masked_though_it_was_never_learnt() {
    let hidden = |old: &str, new: &str| {
        let mut old = old.to_owned();
        replaced::hide(&mut old, new);
        old
    };
    assert_eq!(
        hidden("pg://app:former@db", "pg://app:***@db"),
        "pg://app:***@db"
    );
    assert_eq!(
        hidden("pg://app:f*rmer@db1/x", "pg://app:***@db2/x"),
        "pg://app:***/x"
    );
    assert_eq!(
        hidden("pg://app:***@db1", "pg://app:***@db2"),
        "pg://app:***@db1"
    );
    assert_eq!(hidden("a=1", "a=1 b=***"), "a=1");
}

#[test]
fn a_line_in_which_only_a_secret_changes_still_shows() {
    for value in ["Rt51\nRt52", "Rt53\nRt54"] {
        secrets::known().learn(value);
    }
    let file = |key: &str, mode: &str| json!({"a": format!("key {key}\nsame\n{mode}\n")});
    assert_eq!(
        describe(&file("Rt51\nRt52", "lax"), &file("Rt53\nRt54", "firm")),
        "~ a:\n    - 1: key ***\n    + 1: key ***\n    - 4: lax\n    + 4: firm"
    );
}

const PIECES: [&str; 7] = ["\n", "\r", "Ω", "*", "Ж=", "Ж", "Sp71\nЖSp72"];

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn any_change_to_a_text_shows_and_its_secrets_do_not(
        before in jumble(&PIECES, 0..=40),
        after in jumble(&PIECES, 0..=40),
    ) {
        prop_assume!(before != after);
        secrets::known().learn(PIECES[6]);
        let change = FieldChange::Field { path: "a".into(), before: before.into(), after: after.into() };
        let lines = wording::lines(&change, Verbosity::Brief);
        prop_assert!(lines.len() > 1 || lines[0].contains(" -> "), "{:?}", lines);
        prop_assert!(!lines.concat().contains("Sp7"), "{:?}", lines);
    }
}
