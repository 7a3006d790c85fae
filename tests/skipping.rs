//! The totals tell the truth about tests that cannot run here.

use crate::support::*;
use std::process::Command;

#[test]
fn a_test_without_its_peer_is_ignored_unless_peers_are_required() {
    let run = |required: &str| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["stored::", "skipping::no_test_uses"])
            .env_remove("TEST_PEERS")
            .env("TEST_REQUIRE_PEERS", required);
        Running::start(&mut command, "").wait()
    };
    run("")
        .success()
        .prints("ok. 1 passed; 0 failed;")
        .prints("TEST_PEERS names no folder with `kubernetes-v1.1.0`");
    let strict = run("1");
    assert_eq!(strict.code, Some(101), "{strict}");
    strict.prints("FAILED. 1 passed;").prints("; 0 ignored;");
}

/// The compiler would drop such a test without a word.
#[test]
fn no_test_uses_an_attribute_that_the_harness_does_not_see() {
    let root = glob::Pattern::escape(project_path("").to_str().unwrap());
    let mut read = 0;
    for folder in ["pkg", "tests"] {
        for file in glob::glob(&format!("{root}/{folder}/**/*.rs")).unwrap() {
            let file = file.unwrap();
            let text = std::fs::read_to_string(&file).unwrap();
            let is_unseen = text.contains(concat!("#[tokio", "::test"));
            assert!(!is_unseen, "write `#[test]` in {}", file.display());
            read += 1;
        }
    }
    assert!(read > 100);
}
