//! The references of fields and commands, generated from the schema and the help. `TEST_RECORD=1` rewrites them.

use crate::support::*;
use regex::Regex;
use serde_json::Value;
use std::fs;

/// An option that this many commands have is listed once for all of them.
const SHARED_FROM: usize = 3;

#[test]
fn the_reference_of_fields_is_that_of_the_schema() {
    let schema = Mixin::offline().run(&["schema"], "").success().json();
    let definitions = &schema["definitions"];
    let settings = fields(&definitions["config"]["properties"]["kubernetes"], 0);
    let step = fields(&definitions["step"], 0);
    let text = format!("## Under `mixins`\n\n{settings}\n## In a step\n\n{step}");
    check_is_current("fields", &text);
}

#[test]
fn the_reference_of_commands_is_that_of_the_help() {
    let mixin = Mixin::offline();
    let help = |arguments: &[&str]| mixin.run(arguments, "").success().stdout;
    let overview = help(&["--help"]);
    // `schema` has no option of its own.
    let global = entries(&help(&["help", "schema"]), "Options");
    let mut commands = Vec::new();
    for (name, about) in entries(&overview, "Commands") {
        if name != "help" {
            let own = help(&["help", &name]);
            let mut options = [entries(&own, "Arguments"), entries(&own, "Options")].concat();
            options.retain(|option| global.iter().all(|it| it.0 != option.0));
            commands.push(((name, about), options));
        }
    }
    let users = |option: &Entry| {
        let using = commands.iter().filter(|it| it.1.contains(option));
        Vec::from_iter(using.map(|((name, _), _)| format!("`{name}`")))
    };

    let mut text = "## All commands\n\n".to_owned();
    let mut shared = vec![("every command".to_owned(), global.clone())];
    for (command, options) in &commands {
        text += &item(command, 0);
        for option in options {
            let users = users(option);
            if users.len() < SHARED_FROM {
                text += &item(option, 1);
                continue;
            }
            let title = users.join(", ");
            match shared.iter_mut().find(|it| it.0 == title) {
                Some((_, listed)) if listed.contains(option) => {}
                Some((_, listed)) => listed.push(option.clone()),
                None => shared.push((title, vec![option.clone()])),
            }
        }
    }
    text += "\n## Shared options\n";
    for (title, options) in shared {
        text += &format!("\nFor {title}:\n\n");
        text.extend(options.iter().map(|option| item(option, 0)));
    }
    check_is_current("commands", &text);
}

/// The page's own text ends with a comment, and `generated` must follow that.
#[track_caller]
fn check_is_current(name: &str, generated: &str) {
    let path = project_path(&format!("docs/reference/{name}.md"));
    let page = fs::read_to_string(&path).unwrap();
    let (introduction, _) = page.split_once("-->\n").unwrap();
    let current = format!("{introduction}-->\n\n{generated}");
    if std::env::var_os("TEST_RECORD").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(
        page == current,
        "docs/reference/{name}.md is stale: run `TEST_RECORD=1 build/test docs::`"
    );
}

/// A command or an option, and what the help says of it.
type Entry = (String, String);

fn entries(help: &str, heading: &str) -> Vec<Entry> {
    let Some((_, rest)) = help.split_once(&format!("\n{heading}:\n")) else {
        return Vec::new();
    };
    let section = rest.split("\n\n").next().unwrap();
    // The text follows on the same line, or on the next.
    let entry = Regex::new(r"(?m)^ {2,6}(\S+(?: \S+)*)\s{2,}(.+)$").unwrap();
    let found = entry.captures_iter(section);
    found.map(|it| (it[1].into(), it[2].into())).collect()
}

fn item((name, about): &Entry, depth: usize) -> String {
    format!("{}- `{name}`: {about}\n", "  ".repeat(depth))
}

/// A nested list of the fields that `schema` has, itself or in its items.
fn fields(schema: &Value, depth: usize) -> String {
    let mut text = String::new();
    for form in forms(schema) {
        let mut properties = Vec::from_iter(form["properties"].as_object().into_iter().flatten());
        properties.sort_by_key(|(name, _)| *name);
        for (name, field) in properties {
            let required = form["required"].as_array();
            let is_required = required.is_some_and(|all| all.iter().any(|it| it == name));
            text += &format!(
                "{}- `{name}`{}: {}\n",
                "  ".repeat(depth),
                notes(field, is_required),
                field["description"].as_str().unwrap().replace('\n', " "),
            );
            text += &fields(field, depth + 1);
        }
        text += &fields(&form["items"], depth);
        text += &fields(&form["additionalProperties"], depth);
    }
    text
}

/// The alternatives of a schema, but for null and a template, which every field takes.
fn forms(schema: &Value) -> Vec<&Value> {
    if let Some(alternatives) = schema["anyOf"].as_array() {
        return alternatives.iter().flat_map(forms).collect();
    }
    let pattern = schema["pattern"].as_str().unwrap_or_default();
    if !schema.is_object() || schema["type"] == "null" || pattern.starts_with(r"\$\{") {
        return Vec::new();
    }
    vec![schema]
}

/// Plain text, which most fields are, goes without saying.
fn notes(field: &Value, is_required: bool) -> String {
    let mut notes = vec![type_of(field)];
    notes.retain(|it| it != "text");
    if is_required {
        notes.push("required".into());
    }
    match &field["default"] {
        Value::Bool(default) => notes.push(format!("default `{default}`")),
        Value::String(default) => notes.push(format!("default `{default}`")),
        _ => {}
    }
    if notes.is_empty() {
        return String::new();
    }
    format!(" ({})", notes.join(", "))
}

fn type_of(schema: &Value) -> String {
    let mut words = Vec::new();
    for form in forms(schema) {
        if let Some(values) = form["enum"].as_array() {
            let values = values.iter().filter_map(Value::as_str);
            words.extend(values.map(|value| format!("`{value}`")));
            continue;
        }
        // The first of several types is the one that is meant.
        let first = form["type"].get(0).unwrap_or(&form["type"]);
        words.push(match first.as_str().unwrap() {
            "string" => "text".into(),
            "object" => "map".into(),
            "array" if forms(&form["items"]).iter().all(|it| it["enum"].is_array()) => {
                format!("list of {}", type_of(&form["items"]))
            }
            "array" => "list".into(),
            other => other.into(),
        });
    }
    words.join(" or ")
}
