//! YAML gives the objects that it gives kubectl: awkward texts, generated ones and real releases.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::*;

/// Writes each text as a file. The mixin must read those that kubectl reads to the same objects, also once it has
/// written them as YAML. Returns the files that kubectl refuses.
fn compare(mixin: &Mixin, texts: impl Iterator<Item = String>) -> Vec<String> {
    let write = |(index, text): (usize, String)| {
        let file = format!("cases/c{index}.yaml");
        mixin.write_bytes(&file, config_map(&format!("c{index}")) + &text);
        file
    };
    let files: Vec<String> = texts.enumerate().map(write).collect();
    let errors = kubectl_reads(mixin, &["cases"]).stderr;
    let (refused, read): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| errors.contains(file));
    assert!(
        read.len() > refused.len(),
        "kubectl refuses most cases: {errors}"
    );
    let theirs = read_by_kubectl(mixin, &read.iter().map(String::as_str).collect::<Vec<_>>());
    let step = json!({"manifests": read, "validate": false});
    assert_same_objects(items(render(mixin, step.clone())), theirs.clone());
    mixin.write_bytes(
        "rendered.yaml",
        render_as(mixin, &step, &[]).success().stdout,
    );
    assert_same_objects(read_by_kubectl(mixin, &["rendered.yaml"]), theirs);
    refused
}

#[test]
fn text_that_yaml_1_1_would_misread_is_written_so_that_kubectl_reads_it_back() {
    let pieces: Vec<&str> =
        r#"a,y,No,on,~,0,7,0x,0b,e,_,.,-,---,:,1:30,2024-01-01,<<,=,#, ,\n,\n\n,\t,\r,\N,\L,\e,\uFEFF,\",',|,é,"#
            .split(',')
            .collect();
    let with_each = |first: &&str| {
        let pairs = pieces.iter().map(|second| format!("\"{first}{second}\""));
        let entries = pairs.map(|text| format!("- {{{text}: [{text}], \"k\": {text}}}\n"));
        format!("v:\n{}", entries.collect::<String>())
    };
    let refused = compare(&Mixin::offline(), pieces.iter().map(with_each));
    assert!(refused.is_empty(), "{refused:?}");
}

#[test]
fn awkward_yaml_is_read_or_refused_as_by_kubectl() {
    let mut corpus = fs::read_to_string(project_path("testdata/manifests/awkward.txt")).unwrap();
    for (name, character) in [
        ("<CR>", "\r"),
        ("<TAB>", "\t"),
        ("<SP>", " "),
        ("<BOM>", "\u{FEFF}"),
        ("<NEL>", "\u{85}"),
        ("<LS>", "\u{2028}"),
        ("<DEL>", "\u{7F}"),
        ("<EOF>\n", ""),
    ] {
        corpus = corpus.replace(name, character);
    }
    let mixin = Mixin::offline();
    let refused = compare(&mixin, corpus.split("====\n").skip(1).map(String::from));
    let outcome = render(&mixin, json!({"manifests": refused})).failure();
    for file in refused {
        outcome.logs(&format!("{file}:"));
    }
}

fn random_scalar(random: &mut Rng) -> String {
    let pieces: Vec<&str> =
        "0 1 7 9 0x 0o 0b e E _ . - + : F y No on null ~ é 99999999999 # , \\n \\' '' <"
            .split(' ')
            .collect();
    let text: String = (0..random.usize(1..5))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect();
    match random.usize(..12) {
        0 => format!("\"{text}\""),
        1 => format!("'{text}'"),
        2 => format!("!!str 1{}", text.replace(',', "")),
        // In `[a, :b]` kubectl sees a map with an empty key.
        _ => text.replace(",:", ",a:").trim_start_matches(':').into(),
    }
}

fn random_node(random: &mut Rng, indent: usize) -> String {
    let margin = format!("\n{}", " ".repeat(indent));
    match random.usize(..if indent > 4 { 7 } else { 10 }) {
        0..3 => random_scalar(random),
        3 => format!("[{}, {}]", random_scalar(random), random_scalar(random)),
        4 => format!(
            "{{{}: {}, <<: *base}}",
            random_scalar(random),
            random_scalar(random)
        ),
        5 => format!("{}{margin}{}", random_scalar(random), random_scalar(random)),
        6 => {
            let header = random
                .choice(["|", "|-", "|+", ">", ">-", ">+ # note"])
                .unwrap();
            let line = |_| {
                format!(
                    "{margin}{}",
                    random.choice(["", "a", "b ", " c", "# d"]).unwrap()
                )
            };
            format!(
                "{header}{margin}first{}",
                (0..3).map(line).collect::<String>()
            )
        }
        7 => (0..2)
            .map(|_| format!("{margin}- {}", random_node(random, indent + 2)))
            .collect(),
        _ => (0..2)
            .map(|key| format!("{margin}k{key}: {}", random_node(random, indent + 2)))
            .collect(),
    }
}

#[test]
fn generated_yaml_is_read_as_by_kubectl() {
    let mut random =
        Rng::with_seed(std::env::var("TEST_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let case = |_| {
        let text = format!("base: &base {{b: 1}}\nv: {}\n", random_node(&mut random, 2));
        if random.bool() {
            text
        } else {
            text.replace('\n', "\r\n")
        }
    };
    compare(&Mixin::offline(), (0..1500).map(case));
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| {
        if path.is_dir() {
            yaml_files(&path)
        } else {
            vec![path]
        }
    });
    files
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "yaml")
        })
        .collect()
}

/// The listed differences that releases have: an aggregated role's rules and the CA bundle `Cg==` are never written.
fn drop_placeholders(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_placeholders),
        Value::Object(map) => {
            if map.contains_key("aggregationRule") {
                map.remove("rules");
            }
            map.retain(|key, value| key != "caBundle" || value != "Cg==");
            map.values_mut().for_each(drop_placeholders);
        }
        _ => {}
    }
}

#[test]
fn real_provider_releases_are_read_as_by_kubectl() {
    let Some(data) = shared_data() else { return };
    let (mixin, mut compared) = (Mixin::offline(), 0);
    // A provider's `metadata.yaml` is no object.
    for path in yaml_files(&data)
        .iter()
        .filter(|path| !path.ends_with("metadata.yaml"))
    {
        let file = path.to_str().unwrap();
        let rendered = render(&mixin, json!({"manifests": [file]}));
        if rendered.code == Some(0) {
            let mut theirs = read_by_kubectl(&mixin, &[file]);
            theirs.iter_mut().for_each(drop_placeholders);
            assert_same_objects(items(rendered), theirs);
            compared += 1;
        } else {
            assert_ne!(
                kubectl_reads(&mixin, &[file]).code,
                Some(0),
                "{}",
                rendered.stderr
            );
        }
    }
    assert!(compared > 10);
}
