use proptest::prelude::*;

use super::*;
use crate::capi::provider::testing::{Clusterctl, failure, values, variables, write};
use crate::object::Fields;
use crate::testing::{jumble, samples, seeded};
use crate::yaml;

const SET: &[(&str, &str)] = &[("V", "ab.a/cd.e.F"), ("N", "2"), ("E", "")];

fn text(text: &str) -> Text {
    Text::parse("f.yaml", text).unwrap()
}

fn substitute(text: &str) -> anyhow::Result<String> {
    Text::parse("f.yaml", text)?.substitute(&variables(SET))
}

#[test]
fn each_form_gives_what_clusterctl_gives() {
    for (form, expected) in [
        ("${N} ${ N } ${N }", "2 2 2"),
        (r"$N $(N) $ \/ \\", r"$N $(N) $ \/ \\"),
        ("$${N} $$(N) $$${N}", "${N} $(N) $2"),
        ("--gate=${G:=false}", "--gate=false"),
        (
            r#"${E=a} ${U:-""} ${U:?x${N}y} ${N:+z} ${U:=$$}"#,
            r#"a "" x2y 2 $$"#,
        ),
        ("${A:=${B}}.", "."),
        (
            "${#V} ${V^} ${V^^} ${V,,}",
            "11 Ab.a/cd.e.F AB.A/CD.E.F ab.a/cd.e.f",
        ),
        (
            "${V:9} ${V:0:4} ${V:${N}:99} ${V:99}.",
            ".F ab.a .a/cd.e.F .",
        ),
        (
            "${V#*.} ${V##*.} ${V%.*} ${V%%.*} ${V#[a-c]}",
            "a/cd.e.F F ab.a/cd.e ab b.a/cd.e.F",
        ),
        (
            r"${V/a/x} ${V//./} ${V/#ab/x/y} ${V/%F/\/} ${V/#a/}",
            "xb.a/cd.e.F aba/cdeF x/y.a/cd.e.F ab.a/cd.e./ ab.a/cd.e.F",
        ),
    ] {
        assert_eq!(substitute(form).unwrap(), expected, "{form}");
    }
}

#[test]
fn a_malformed_reference_is_reported_with_its_file_and_line() {
    for form in [
        "${G-x}",
        "${G+x}",
        "${G.x}",
        "${G[0]}",
        "${}",
        "${G",
        "${G:=x",
        "${G/a}",
        &"${G:=".repeat(9999),
    ] {
        let error = failure(substitute(&format!("a: ${{N}}\r\n\r\nb: {form}\n")));
        assert!(error.starts_with("f.yaml:3: "), "{error}");
    }
}

#[test]
fn too_many_references_are_refused() {
    assert!(
        failure(substitute(&"${N}".repeat(1_000_001))).contains("`f.yaml` has more than the limit")
    );
}

#[test]
fn replacements_cannot_grow_a_text_without_bound() {
    let nested = format!("{}a{}", "${V//a/".repeat(9), "}".repeat(9));
    assert!(
        failure(text(&nested).substitute(&variables(&[("V", &"a".repeat(100))])))
            .contains("64 MiB")
    );
}

#[test]
fn variables_are_listed_with_the_default_of_their_first_use() {
    let listed = text("${B} ${B:=late} ${A:=x${C}} ${D:=} ${E/#a/b} $${F}").variables();
    let listed: Vec<_> = listed
        .iter()
        .map(|variable| (&*variable.name, variable.default.as_deref()))
        .collect();
    assert_eq!(
        listed,
        [
            ("A", Some("x${C}")),
            ("B", None),
            ("C", Some("")),
            ("D", None),
            ("E", Some(""))
        ]
    );
}

#[test]
fn the_missing_variables_of_several_files_are_reported_together() {
    let mut missing = MissingVariables::default();
    for (file, content) in [("a.yaml", "${Z} ${Y} ${E}"), ("b.yaml", "${X}")] {
        let result = Text::parse(file, content)
            .unwrap()
            .substitute(&variables(SET));
        assert!(
            missing
                .note(anyhow::Context::context(result, "wrapped"))
                .unwrap()
                .is_none()
        );
    }
    assert!(failure(missing.finish()).contains("a.yaml needs `Y`, `Z`\n  b.yaml needs `X`\nhint:"));
}

#[test]
fn each_layer_wins_over_the_next() {
    let layer = |value, names: &str| {
        names
            .split(' ')
            .map(|name| (name.to_owned(), String::from(value)))
            .collect()
    };
    let mut environment: Values = layer("environment", "A B C NAMESPACE CLUSTER_NAME");
    environment.insert("D".into(), String::new());
    let variables = Variables::new(
        &layer("step", "A B"),
        &environment,
        &layer("config", "a b c d"),
    )
    .falling_back_to(&layer("stored", "A B C D E"))
    .overridden_by(&layer("entry", "A"));
    let template =
        text("${A} ${B} ${C} ${D} ${E:=x} ${F:=default} ${NAMESPACE:=-}${CLUSTER_NAME:=-}");
    assert_eq!(
        template.substitute(&variables).unwrap(),
        "entry step environment config stored default --"
    );
}

#[test]
fn objects_keep_their_source_lines_and_tell_the_values_used() {
    let template = text(
        "{apiVersion: v1, kind: A, a: [${LIST}], b: ${U:=x${N}}}\n---\napiVersion: v1\nkind: B\n",
    );
    let rendered = template
        .render(&variables(&[
            ("LIST", "1,\n 2,\n 3"),
            ("N", "2"),
            ("OTHER", "x"),
        ]))
        .unwrap();
    assert_eq!(rendered.objects[1].origin.to_string(), "f.yaml:3");
    assert_eq!(
        rendered.used,
        values(&[("LIST", "1,\n 2,\n 3"), ("N", "2")])
    );
}

#[test]
fn a_value_that_breaks_the_yaml_is_named_but_never_shown() {
    let template = text("apiVersion: v1\nkind: Secret\nmetadata:\n  labels:\n    a: ${PASSWORD}\n");
    for value in [
        "*hunter2",
        "hunter2: x: y",
        "\"hunter2",
        "x\n    hunter2: [1]",
        "!!int hunter2",
    ] {
        let error = failure(template.render(&variables(&[("PASSWORD", value)])));
        assert!(
            error.starts_with("f.yaml:")
                && error.contains("`PASSWORD`")
                && !error.contains("hunter2"),
            "{error}"
        );
    }
    let error = failure(text("apiVersion: v1\nx: ${N}\n").render(&variables(SET)));
    assert!(
        error.starts_with("f.yaml:1: the object has no `kind`"),
        "{error}"
    );
}

fn random_form() -> impl Strategy<Value = String> {
    let names = ["${V", "${V", "${V", "${U", "${E", "${ N", "${#V", "$${V"];
    let operators = [
        "", ":=", ":-", "=", ":?", ":+", ":", ":1:", "#", "##", "%", "%%", "/", "/a/", "//./",
        "/#a/", "/%F/", "^", ",,",
    ];
    let pieces = [
        "", "", "a", "b", ".", "*", "*", "?", "/", "\\", "\\/", "$", "$$", "${N}", "${U:=.}", "3",
        ":", "[a-c]", "[^x]", " ", "}", "{", "#", "%", "F",
    ];
    (
        jumble(&names, 1..=1),
        jumble(&operators, 1..=1),
        jumble(&pieces, 1..=3),
    )
        .prop_map(|(name, operator, rest)| format!("{name}{operator}{rest}}}"))
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_substituted_or_refused_and_doubled_dollars_protect_it(form in random_form()) {
        let wide = variables(&[("V", "é界a/ß"), ("N", "-3"), ("E", "")]);
        if let Err(error) = Text::parse("f.yaml", &form).and_then(|text| text.substitute(&wide)) {
            prop_assert!(error.to_string().contains("f.yaml"), "{}", error);
        }
        if !form.contains(' ') {
            prop_assert_eq!(substitute(&form.replace('$', "$$")).unwrap(), form);
        }
    }
}

#[test]
fn random_references_mean_what_they_mean_to_clusterctl() {
    let Some(clusterctl) = Clusterctl::find() else {
        return;
    };
    let theirs = |forms: &[String]| {
        let lines: String = forms.iter().map(|form| format!("  <{form}>\n")).collect();
        write(
            clusterctl.home.path().join("in.yaml"),
            format!("k: |\n{lines}"),
        );
        let output = clusterctl.run(&["generate", "yaml", "--from=in.yaml"], &values(SET))?;
        Ok::<_, String>(
            yaml::parse_value(&output, "out")
                .unwrap()
                .text("/k")
                .to_owned(),
        )
    };
    let forms = samples(random_form(), 4000).into_iter();
    let (accepted, refused): (Vec<_>, Vec<_>) = forms.partition(|form| substitute(form).is_ok());
    let output = theirs(&accepted).unwrap();
    assert!(accepted.len() > 2000 && output.lines().count() == accepted.len());
    let differing: Vec<_> = (accepted.iter().zip(output.lines()))
        .map(|(form, theirs)| (form, substitute(&format!("<{form}>")).unwrap(), theirs))
        .filter(|(_, ours, theirs)| ours != theirs)
        .collect();
    assert!(differing.is_empty(), "{differing:?}");
    for form in refused.chunks(1).take(80) {
        assert!(theirs(form).is_err(), "{form:?}");
    }
}

#[test]
fn what_goes_into_a_secret_is_masked_with_the_stored_value_that_it_replaces() {
    let template = text(
        "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {file: '${LOGIN} in ${REGION}'}\n---\n\
         apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {image: '${IMAGE}'}\n",
    );
    let given = variables(&[("LOGIN", "login-of-today"), ("IMAGE", "image-of-today")]);
    let stored = values(&[("LOGIN", "login-of-old"), ("REGION", "region-of-old")]);
    template.render(&given.falling_back_to(&stored)).unwrap();
    assert_eq!(
        crate::object::secrets::mask("login-of-old login-of-today region-of-old image-of-today"),
        "*** *** region-of-old image-of-today"
    );
}
