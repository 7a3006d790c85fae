use proptest::prelude::*;
use serde_json::{Value, json};

use super::meaning::{GENERATE, UPDATE};
use super::*;
use crate::testing::{jumble, seeded};

fn secret(key: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {key: value}}})
}

#[test]
fn what_belongs_to_other_tools_passes() {
    for (key, value) in [
        ("exporter.io/update", "daily"),
        ("porter.sh/arriving", "import"),
        ("keep", "yes"),
        (HELM_POLICY, "delete"),
        (UPDATE, ""),
        (KEEP, " True "),
    ] {
        assert_eq!(check(&secret(key, value)), Ok(()), "{key}");
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_accepted_list_holds_only_valid_keys(list in jumble(&["a", ",", " ", ".", "é", "/", "\n"], 0..=8)) {
        let secret = secret(GENERATE, &list);
        let is_valid = |key: &str| key != "." && !key.starts_with("..") && key.chars().all(|c| "a.".contains(c));
        prop_assert_eq!(check(&secret).is_ok(), keys_to_generate(&secret).all(is_valid));
    }
}
