//! Where the known providers are released.

use super::{Label, known_labels};

pub fn labels() -> impl Iterator<Item = Label> {
    known_labels::all().flat_map(str::parse)
}

pub fn url(label: &Label) -> Option<String> {
    let repository = known_labels::repository(&label.to_string())?;
    Some(format!(
        "https://github.com/{repository}/releases/latest/{}",
        components_file(label)
    ))
}

pub fn components_file(label: &Label) -> String {
    match label.to_string().as_str() {
        "infrastructure-docker" => "infrastructure-components-development.yaml".into(),
        "runtime-extension-nutanix" => "runtime-extensions-components.yaml".into(),
        _ => label.kind().usual_components_file(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capi::provider::testing;

    #[test]
    fn every_provider_that_clusterctl_knows_has_the_same_url() {
        let Some(data) = testing::shared_data() else {
            return;
        };
        let table = std::fs::read_to_string(data.join("known-providers.tsv")).unwrap();
        for (label, expected) in table
            .lines()
            .skip(1)
            .map(|line| line.split_once('\t').unwrap())
        {
            assert_eq!(url(&label.parse().unwrap()).as_deref(), Some(expected));
        }
    }
}
