//! The keys of `images` that name providers.

use anyhow::{Result, ensure};

use super::{CERT_MANAGER, Label, OPERATOR, known};
use crate::error::Problem;
use crate::transform::Images;

/// These have keys as providers do.
const TOOLS: [&str; 2] = [CERT_MANAGER, OPERATOR];

/// Whether a key is `all`, `LABEL` or `LABEL/IMAGE`.
pub(super) fn is_providers_key(key: &str) -> bool {
    key == "all" || TOOLS.contains(&owner(key)) || owner(key).parse::<Label>().is_ok()
}

/// Those of a step. Gives the changes that are not for providers alone. A key that reads as a label, as
/// `addon-resizer` does, is one only beside providers.
pub fn check_in_step(images: &Images, has_providers: bool, has_others: bool) -> Result<Images> {
    images.check(is_providers_key)?;
    let is_known = |label: &str| label.parse().is_ok_and(|it| known::url(&it).is_some());
    for key in images.keys() {
        let (owner, label) = (owner(key), format!("infrastructure-{}", owner(key)));
        if has_others && !has_providers {
            ensure!(
                key != "all" && !TOOLS.contains(&owner) && !is_known(owner),
                Problem::new(format!(
                    "`images.{key}` does nothing in a step without `providers`"
                ))
                .hint("`\"*\"` or an image's name reaches manifests and cluster templates")
            );
        }
        ensure!(
            has_others || !is_known(&label),
            Problem::new(format!("`images.{key}`: `{owner}` is not a provider label"))
                .hint(format!("did you mean `{label}`?"))
        );
    }
    Ok(images.without(|key| has_providers && is_providers_key(key)))
}

fn owner(key: &str) -> &str {
    key.split('/').next().unwrap_or_default()
}
