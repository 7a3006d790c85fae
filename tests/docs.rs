//! The manual says what is so.

mod references;

use crate::support::*;
use regex::Regex;
use serde_json::{Value, json};
use std::fs::read_to_string;
use std::path::PathBuf;

fn files(pattern: &str) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(project_path("").to_str().unwrap());
    glob::glob(&format!("{root}/{pattern}"))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn pages() -> Vec<PathBuf> {
    [
        files("*.md"),
        files("docs/**/*.md"),
        files("tests/README.md"),
        files("examples/**/*.md"),
    ]
    .concat()
}

#[test]
fn every_yaml_example_passes_the_schema_and_lint() {
    let mixin = Mixin::offline();
    let schema = mixin.run(&["schema"], "").success().json();
    let part = |name: &str| {
        jsonschema::validator_for(
            &json!({"definitions": schema["definitions"], "$ref": format!("#/definitions/{name}")}),
        )
        .unwrap()
    };
    let (step, config) = (part("invokeStep"), part("config"));
    let block = Regex::new(r"(?ms)^ *```yaml\n(.*?)^ *```").unwrap();
    let mut examples: Vec<(PathBuf, String)> = Vec::new();
    for page in pages() {
        examples.extend(
            block
                .captures_iter(&read_to_string(&page).unwrap())
                .map(|found| (page.clone(), found[1].to_owned())),
        );
    }
    examples.extend(
        files("examples/*/porter.yaml")
            .into_iter()
            .map(|file| (file.clone(), read_to_string(file).unwrap())),
    );
    assert!(examples.len() > 10);
    for (page, text) in examples {
        let mut document: serde_yaml::Value = serde_yaml::from_str(&text).unwrap();
        document.apply_merge().unwrap();
        let document = serde_json::to_value(document).unwrap();
        let mut is_ours = false;
        for (key, entries) in document.as_object().unwrap() {
            for entry in entries
                .as_array()
                .into_iter()
                .flatten()
                .filter(|entry| entry.get("kubernetes").is_some())
            {
                let problems: Vec<String> = if key == "mixins" { &config } else { &step }
                    .iter_errors(entry)
                    .map(|error| error.to_string())
                    .collect();
                assert!(problems.is_empty(), "{}: {problems:?}", page.display());
                is_ours = true;
            }
        }
        assert!(
            is_ours,
            "{} has an example with nothing of this mixin:\n{text}",
            page.display()
        );
        // A bundle's included files are beside it.
        let linted = if page.ends_with("porter.yaml") {
            mixin.run(&["lint", "-o", "json", "-f", page.to_str().unwrap()], "")
        } else {
            mixin.run(&["lint"], &text)
        };
        assert_eq!(
            linted.success().json(),
            Value::Array(Vec::new()),
            "{}:\n{text}",
            page.display()
        );
    }
}

#[test]
fn every_link_leads_to_a_page_and_its_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() {
                page.clone()
            } else {
                page.with_file_name(&found[1])
            };
            let has_heading = |name: regex::Match| {
                read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == name.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_application_tutorial_prints_what_it_shows() {
    let (cluster, tutorial) = (Cluster::start(), Tutorial::read("application"));
    let mixin = Mixin::on(&cluster);
    let mut run = tutorial.start(&mixin);
    eventually("the tutorial has ended", || {
        roll_out_deployments(&cluster);
        !run.is_running()
    });
    tutorial.check(&run.wait());
    assert!(cluster.get("namespace/hello", "").is_some());
    assert!(cluster.list("deployment", "hello").is_empty());
}

#[test]
fn the_readme_shows_the_plan_that_the_tutorial_is_held_to() {
    let read = |page| read_to_string(project_path(page)).unwrap();
    let (readme, block) = (read("README.md"), Regex::new("(?s)```text.*?```").unwrap());
    let plan = block.find(&readme).unwrap().as_str();
    assert!(read("docs/tutorials/application.md").contains(plan));
}
