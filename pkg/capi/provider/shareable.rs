//! Whether a `clusterctl.yaml` may be copied into a bundle, which anyone who pulls it can read.

use anyhow::{Result, bail};

use super::Document;
use crate::capi::variables::is_credential;
use crate::error::Problem;
use crate::yaml;

pub fn check_has_no_credentials(config: &Document) -> Result<()> {
    let settings = yaml::parse_settings(&config.text()?, &config.source)?;
    let mut names = Vec::new();
    for (name, value) in settings.as_object().into_iter().flatten() {
        if value
            .as_str()
            .is_some_and(|value| is_credential(name, value))
        {
            names.push(name.as_str());
        }
    }
    if !names.is_empty() {
        let message = format!(
            "`{}` is not copied, since anyone who pulls the bundle could then read its {}",
            config.source,
            names.join(", ")
        );
        bail!(
            Problem::new(message)
                .hint("take those out of the file, and pass each as a credential with that `env`")
        );
    }
    Ok(())
}
