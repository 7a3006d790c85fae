use super::*;
use crate::testing::samples;

/// What is inferred of all variables but `GIVEN`, which is `new`, from a live object with this `spec`.
fn infer(written: &str, live: &str) -> (Values, Vec<String>) {
    let parse = |spec: &str| {
        Text::parse(
            "t.yaml",
            &format!("kind: Box\nmetadata: {{name: a}}\nspec:\n  {spec}"),
        )
        .unwrap()
    };
    let (text, variables) = (
        parse(written),
        Variables::default().overridden_by(&values("GIVEN=new")),
    );
    let names: Vec<String> = text
        .variables()
        .into_iter()
        .map(|it| it.name)
        .filter(|name| name != "GIVEN")
        .collect();
    let mut usage = VariableUses::trace(&text, &variables, &names);
    usage
        .live
        .insert(0, sketch(&parse(live), &variables).remove(0));
    let inferred = usage.infer(&[], true);
    (
        inferred.values,
        inferred
            .doubts
            .into_iter()
            .map(|doubt| doubt.name)
            .collect(),
    )
}

fn values(pairs: &str) -> Values {
    pairs
        .split_whitespace()
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

#[test]
fn a_value_is_read_out_of_a_longer_text() {
    for (written, live, expected) in [
        ("a: disk=${A:=20}", "a: disk=100", "A=100"),
        ("a: disk=${A:=20}", "a: disk=20", ""),
        ("a: disk=${A}", "a: disk=100", "A=100"),
        ("a: 80${A:=80}", "a: 8090", "A=90"),
        ("a: d=${A:=1} m=${B:=2}", "a: d=3 m=4", "A=3 B=4"),
        ("a: d=${A:=1} m=${B:=2}", "a: d=1 m=4", "A=1 B=4"),
        ("a: d=${A:=1} m=${GIVEN}", "a: d=3 m=old", "A=3"),
        ("a: d=${A:=1} m=${GIVEN}", "a: d=1 m=old", "A=1"),
        (
            r#"a: "x\nd=${A:=1}\n""#,
            r#"a: "edited\nd=3\nmore\n""#,
            "A=3",
        ),
        ("a: ['-v=${A:=1}', -q]", "a: [-x, -q, -v=3]", "A=3"),
        (
            "a: ['-v=${A:=1}', '-v=${B:=1}']",
            "a: [-v=2, -v=3]",
            "A=2 B=3",
        ),
        (
            "a: [{path: x, text: 'd=${A:=1}'}]",
            "a: [{path: w, text: d=2}, {path: x, text: d=3}]",
            "A=3",
        ),
        (
            "a: [{name: '${A:=md}'}, {name: b}]",
            "a: [{name: b}, {name: big}]",
            "A=big",
        ),
        (
            "a: {'${A:=x}.io/role': r}",
            "a: {z.io/role: r, other: o}",
            "A=z",
        ),
        (
            "a: ['${A:=v1.1}', {name: b, text: 'on ${A%.*}'}]",
            "a: [v2.3, {name: b, text: on v2}]",
            "A=v2.3",
        ),
        ("a: d=${A:=${B:=1}}", "a: d=1", ""),
    ] {
        let expected = values(expected);
        assert_eq!(
            infer(written, live),
            (expected, Vec::new()),
            "{written} from {live}"
        );
    }
}

#[test]
fn a_value_that_cannot_be_told_is_a_doubt_and_never_a_guess() {
    for (written, live, expected) in [
        ("a: disk=${A:=20}", "a: size 100", "A"),
        (
            "a: {b: 'd=${A:=1}', c: 'd=${A:=1}'}",
            "a: {b: d=2, c: d=3}",
            "A",
        ),
        ("a: ${A:=a}-${B:=b}", "a: p-q-r", "A B"),
        ("a: ['${A:=x}']", "a: [p, q]", "A"),
        ("a: b\n  ${A:=c: d}\n  e: f", "a: b", "A"),
    ] {
        let doubts = expected.split(' ').map(String::from).collect();
        assert_eq!(
            infer(written, live),
            (Values::new(), doubts),
            "{written} from {live}"
        );
    }
}

#[test]
fn whatever_the_values_were_the_text_is_rendered_as_it_is_or_asked_about() {
    let (short, long) = ("[ab.-]{1,2}", "[ab.-]{1,3}");
    let mut recovered = 0;
    for ([first, between, second], [a, b]) in samples(([short; 3], [long; 2]), 60) {
        let written = format!("a: 'x${{A:={first}}}{between}${{B:={second}}}'");
        let render = |values: &Values| {
            Text::parse("t", &written)
                .unwrap()
                .substitute(&Variables::default().overridden_by(values))
                .unwrap()
        };
        let live = render(&values(&format!("A={a} B={b}")));
        let (inferred, doubts) = infer(&written, &live);
        if doubts.is_empty() {
            assert_eq!(render(&inferred), live, "{written}");
            recovered += 1;
        }
    }
    assert!(recovered > 20, "only {recovered} were recovered");
}
