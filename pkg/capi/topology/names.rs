//! Names for objects that do not exist yet. Where the controller draws random characters, these have stable ones.

use anyhow::{Context, Result};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::blueprint::{Blueprint, Group, Slot};
use super::fields::Dotted;
use super::gotemplate;
use crate::object::Fields;

const ALPHABET: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
const LONGEST_NAME: usize = 63;

/// The name that the object in `slot` has, or else a new one.
pub fn kept_or_new(plan: &Blueprint, group: &Group, slot: Slot) -> Result<String> {
    if let Some(current) = group.current.get(&slot) {
        return Ok(current.name().to_owned());
    }
    let template = group.class.text_at("naming.template");
    if slot != Slot::Main || template.is_empty() {
        return Ok(fresh(plan, group, slot));
    }
    let suffix = suffix(plan, group, slot);
    let mut data = json!({"cluster": {"name": plan.cluster.name()}, "random": suffix});
    data.put(
        &format!("{}.topologyName", group.role.key()),
        group.name.as_str(),
    );
    let name = gotemplate::render_strictly(template, &data).context("its naming template fails")?;
    Ok(if name.len() > LONGEST_NAME {
        shortened(&name, &suffix)
    } else {
        name
    })
}

/// A name of the default form, other than the one that the object in `slot` has now.
pub fn fresh(plan: &Blueprint, group: &Group, slot: Slot) -> String {
    let separator = if group.name.is_empty() { "" } else { "-" };
    shortened(
        &format!("{}{separator}{}-", plan.cluster.name(), group.name),
        &suffix(plan, group, slot),
    )
}

fn shortened(base: &str, suffix: &str) -> String {
    base.chars()
        .take(LONGEST_NAME - SUFFIX_LENGTH)
        .chain(suffix.chars())
        .collect()
}

fn suffix(plan: &Blueprint, group: &Group, slot: Slot) -> String {
    let previous = group.current.get(&slot).map_or("", Fields::name);
    let digest = Sha256::digest(format!(
        "{} {group} {slot:?} {previous}",
        plan.cluster.id().qualified()
    ));
    digest
        .iter()
        .take(SUFFIX_LENGTH)
        .map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]))
        .collect()
}
