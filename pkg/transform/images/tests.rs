use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::packing::Unpacked;
use super::*;
use crate::object::{Object, Origin};
use crate::transform::stage::{Provenance, Transform, Transformed};

fn reference(text: &str) -> ImageRef {
    ImageRef::parse(text).unwrap()
}

fn digest() -> String {
    format!("sha256:{}", "a".repeat(64))
}

fn transformed(transform: &impl Transform, value: Value) -> Value {
    let mut all = Transformed {
        provenance: Provenance::Manifests,
        objects: vec![Object::new(value, Origin::generated("a test"))],
        unselected: Vec::new(),
    };
    transform.apply(&mut all);
    all.objects.remove(0).value
}

/// With `nginx:1.27` and `redis` copied to `host`.
fn relocated_to(host: &str, value: Value) -> Value {
    let pair = |(image, hex): (&str, &str)| {
        let digest = format!("sha256:{}", hex.repeat(64));
        let declared = DeclaredImage(reference(&format!("{image}@{digest}")));
        (declared, reference(&format!("{host}/shop@{digest}")))
    };
    let relocation = Relocation {
        images: [("nginx:1.27", "a"), ("redis", "b")].map(pair).into(),
        ..Relocation::default()
    };
    transformed(&Relocator::new(Arc::new(relocation)), value)
}

/// `build` puts its image wherever that is to be relocated. All else must stay, also in a second pass.
#[track_caller]
fn check_with(build: impl Fn(&str) -> Value) {
    let expected = build(&format!("reg.example/shop:1.27@{}", digest()));
    assert_eq!(relocated_to("reg.example", build("nginx:1.27")), expected);
    assert_eq!(relocated_to("reg.example", expected.clone()), expected);
}

fn in_a_file(text: &str) -> Value {
    json!({"kind": "ConfigMap", "data": {"file": text}})
}

#[test]
fn spellings_of_one_image_are_one_and_the_crates_gaps_are_closed() {
    for (text, identity) in [
        ("nginx", "docker.io/library/nginx:latest"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("host:5000", "docker.io/library/host:5000"),
        ("host:5000/a", "host:5000/a:latest"),
        ("localhost/a", "localhost/a:latest"),
        ("Host/a:1", "Host/a:1"),
        ("[::1]:5000/a/b:1", "[::1]:5000/a/b:1"),
    ] {
        assert_eq!(reference(text).identity(), identity);
        assert_eq!(reference(text).to_string(), text);
    }
    let id = "a".repeat(64);
    for text in [
        "",
        "a/B",
        "a:1+b",
        "a:é",
        "[x]/a",
        "a@sha256:1",
        "https://a/b",
        &id,
    ] {
        assert_eq!(ImageRef::parse(text), None, "{text}");
    }
}

#[test]
fn references_are_found_in_any_kind_in_arguments_and_in_variables() {
    check_with(|image| {
        json!({
            "metadata": {"annotations": {"sidecar.istio.io/proxyImage": image}},
            "spec": {
                "imageName": image,
                "helper": image,
                "volumes": [{"image": {"reference": image}}],
                "containers": [{
                    "image": image,
                    "args": [format!("--reloader={image}"), "--image", image, format!("--all=a:1,{image}")],
                    "command": ["sh", "-c", format!("run --image {image} --other='{image}'; exit")],
                    "env": [{"name": "HELPER", "value": image}],
                }],
            },
        })
    });
}

#[test]
fn what_only_looks_like_an_image_stays() {
    let image = "nginx:1.27";
    let object = json!({
        "metadata": {"name": image, "labels": {"image": "redis"}, "annotations": {"note": image}},
        "roleRef": {"name": image},
        "spec": {
            "selector": {"matchLabels": {"image": "redis"}},
            "nodeSelector": {"image": "redis"},
            "description": image,
            "split": {"image": "redis", "tag": "7"},
            "serviceName": "redis",
            "env": [{"name": "HOST", "value": "redis"}, {"name": "ADDRESS", "value": "redis:6379"}],
            "args": [
                "--host=redis", "image=redis", "http://nginx:1.27", "mynginx:1.27", "acme/nginx:1.27", "nginx:1.27.1",
                "nginx:1.27/path", "we run nginx:1.27", "Note: nginx:1.27", "nginx:1.27 is old", "set it=nginx:1.27",
                "# image: nginx:1.27\nsee\n- nginx:1.27\n", format!("nginx:1.27@sha256:{}", "c".repeat(64)),
            ],
        },
    });
    assert_eq!(relocated_to("reg.example", object.clone()), object);
    let record =
        json!({"kind": "Secret", "type": "kubernetes.porter.sh/a", "stringData": {"image": image}});
    assert_eq!(relocated_to("reg.example", record.clone()), record);
}

#[test]
fn the_tag_stays_beside_the_digest_however_the_image_is_spelled() {
    let (a, b) = (digest(), "b".repeat(64));
    for (image, expected) in [
        ("docker.io/library/nginx:1.27".into(), format!(":1.27@{a}")),
        (format!("nginx@{a}"), format!(":1.27@{a}")),
        (format!("nginx:stable@{a}"), format!(":stable@{a}")),
        (format!("r.io/shop@{a}"), format!("@{a}")),
        ("r.io/shop:1.27".into(), format!(":1.27@{a}")),
        ("redis".into(), format!("@sha256:{b}")),
        ("redis:latest".into(), format!(":latest@sha256:{b}")),
    ] {
        let after = relocated_to("r.io", json!({"spec": {"image": image}}));
        assert_eq!(after["spec"]["image"], format!("r.io/shop{expected}"));
    }
}

#[test]
fn an_embedded_file_keeps_its_other_bytes() {
    for text in [
        "# é nginx:1.27\r\na:   1.10\r\nimage:  'IMG'  # nginx:1.27\r\n---\r\n- {image: \"IMG\", b: no}\r\n",
        "\u{FEFF}image: &a IMG\nother: *a\n",
        "data:\n  inner: | # nginx:1.27\n    # nginx:1.27\n    image: IMG\n    more: IMG\n  last: >-\n    IMG\n",
        "data:\n  inner: \"é: 1\\nimage: IMG\\n\"\n",
        "{\n\t\"image\": \"IMG\",\n\t\"description\": \"nginx:1.27\"\n}",
        "{\"a\":[\"IMG\"]}",
        "{{- if .a }}\n  - image: IMG\n    args:\n    - IMG\n{{- end }}\n---\nimage: IMG\n",
        "HOST=redis\nexport HELPER=\"IMG\"\n# OLD=nginx:1.27\n",
        "[plugins]\n  sandbox_image = \"IMG\"\n",
    ] {
        check_with(|image| in_a_file(&text.replace("IMG", image)));
    }
}

#[test]
fn base64_is_opened_in_secrets_and_in_a_machines_files() {
    let pod = |image: &str| format!("spec:\n  containers:\n  - image: {image} # web\n");
    let encoded = |image: &str| BASE64_STANDARD.encode(pod(image));
    check_with(|image| {
        let inner = format!("data:\n  a: {}\nkind: Secret\n", encoded(image));
        json!({"kind": "Secret", "data": {"a": encoded(image), "b": "/w==", "c": BASE64_STANDARD.encode(inner)}})
    });
    let compressed = Unpacked::from_base64("H4sIAAAAAAAAAwMAAAAAAAAAAAA=").unwrap();
    check_with(|image| {
        json!({"kind": "KubeadmConfig", "spec": {"files": [
            {"content": pod(image)},
            {"content": encoded(image), "encoding": "base64"},
            {"content": compressed.repack(&pod(image)), "encoding": "gzip+base64"},
            {"content": encoded("nginx:1.27")},
        ]}})
    });
}

#[test]
fn a_scalar_that_cannot_be_changed_in_place_is_written_anew() {
    let encoded = BASE64_STANDARD.encode("a: 1\nimage: nginx:1.27\n");
    let (head, tail) = encoded.split_at(12);
    let text = format!(
        "kind: Secret\ndata:\n  a: |\n    {head}\n    {tail}\n  b: eA==\nlist: [nginx:1.27, \"ngin\\x78:1.27\"]\n"
    );
    let after = relocated_to("[::1]:5000", in_a_file(&text));
    let after = crate::yaml::parse_value(after["data"]["file"].as_str().unwrap(), "").unwrap();
    let image = format!("[::1]:5000/shop:1.27@{}", digest());
    let data = BASE64_STANDARD.encode(format!("a: 1\nimage: \"{image}\"\n")) + "\n";
    assert_eq!(after["data"], json!({"a": data, "b": "eA=="}));
    assert_eq!(after["list"], json!([image, image]));
}

#[test]
fn only_what_is_surely_an_image_is_listed() {
    let object = json!({"spec": {
        "containers": [{"image": "busybox", "args": ["--solver-image=a:1", "--reloader=quay.io/b:v1"]}],
        "args": ["redis:6379", "node-role.kubernetes.io/master:NoSchedule", "10.0.0.1:80", "system:nodes"],
        "machine": {"image": "ubuntu-2204", "logoImage": "example.com/logo.png"},
        "secret": {"kind": "Secret", "stringData": {"login": "example.com/admin:1234"}},
    }});
    assert_eq!(used_by(&object), ["a:1", "quay.io/b:v1", "busybox"]);
}

#[test]
fn a_name_wins_over_every_image_and_neither_takes_an_address() {
    let images: Images = serde_json::from_value(json!({
        "*": {"repository": "m.io"},
        "postgres": {"tag": "17"},
        "ghcr.io/acme/web": {"name": "site"},
        "ghcr.io/acme/web:old": {"tag": "new"},
    }))
    .unwrap();
    let object = |[a, b, c, d]: [&str; 4]| json!({"containers": [{"image": a}, {"image": b}, {"image": c}], "args": [a, d, "postgres:5432", "redis:6379"]});
    assert_eq!(
        transformed(
            &images,
            object(["busybox:1", "ghcr.io/acme/web:old", "web", "postgres:16.4"])
        ),
        object([
            "m.io/busybox:1",
            "m.io/site:new",
            "m.io/web",
            "m.io/postgres:17"
        ])
    );
}

#[test]
fn any_text_is_relocated_without_a_panic_and_only_once() {
    const PIECES: [&str; 24] = [
        "nginx:1.27",
        "redis",
        "image",
        ": ",
        "\n",
        "\n  ",
        "- ",
        "\"",
        "'",
        "\\",
        "=",
        ",",
        "|",
        ">",
        "{",
        "}",
        "[",
        "]",
        "é",
        " ",
        "#",
        "\n---",
        "\r\n",
        "{{",
    ];
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..5000 {
        let pieces = (0..random.usize(1..14)).map(|_| PIECES[random.usize(..PIECES.len())]);
        let text = String::from_iter(pieces);
        let once = relocated_to("r.io", in_a_file(&text));
        assert_eq!(relocated_to("r.io", once.clone()), once, "{text:?}");
        let restored = once["data"]["file"].as_str().unwrap();
        let restored = restored.replace(&format!("r.io/shop:1.27@{}", digest()), "nginx:1.27");
        let restored = restored.replace(&format!("r.io/shop@sha256:{}", "b".repeat(64)), "redis");
        assert_eq!(restored, text);
    }
}
