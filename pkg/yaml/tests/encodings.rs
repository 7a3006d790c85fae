use super::*;

#[test]
fn bytes_that_are_not_text_are_refused_with_the_cause() {
    for (bytes, cause) in [
        (&b"a\0:\0"[..], "UTF-16 without a byte order mark"),
        (b"\0a\0:", "UTF-16 without a byte order mark"),
        (b"\xFF\xFEa\0b", "not UTF-8"),
        (b"\xFF\xFE\0\0a\0\0\0", "UTF-32"),
        (b"\x1F\x8B\x08\0", "unpack"),
        (b"abc\0", "NUL"),
    ] {
        let message = read_bytes(bytes).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.starts_with("f.yaml:1: "),
            "{message}"
        );
    }
}

#[test]
fn a_bad_byte_is_refused_at_its_line_unless_it_is_in_a_comment() {
    let with = |body: &[u8]| read_bytes(&[b"# Gr\xFC\xDFe\n", HEAD.as_bytes(), body].concat());
    for (body, line) in [
        (&b"v: \xFC"[..], 5),
        (b"\xFC: v", 5),
        (b"v: [a, 'b # \xFC']", 5),
        (b"v: |\n  a\n  # \xFC\n", 7),
        (b"v: \"a\n  \xE2\x82\"", 6),
        (b"v:\n\xA0\xA0- a: b: c", 6),
    ] {
        let message = with(body).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("f.yaml:{line}: a byte here is not UTF-8")),
            "{message}"
        );
    }
    assert_eq!(
        with(b"v: | # \xFC\n  a\n--- # \xFC\n").unwrap()[0]["v"],
        "a\n"
    );
    assert!(
        read_bytes(b"{\n\"a\": \"\xFC\"}")
            .unwrap_err()
            .to_string()
            .starts_with("f.yaml:2: a byte here")
    );
    assert_eq!(
        read_bytes(format!("{HEAD}v: \u{FFFD}").as_bytes()).unwrap()[0]["v"],
        "\u{FFFD}"
    );
}
