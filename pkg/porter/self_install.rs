//! Puts this executable into Porter's home.

use std::path::Path;

use anyhow::{Result, bail};

pub fn self_install(_porter_home: Option<&Path>, _runtime: Option<&Path>) -> Result<()> {
    bail!("`self-install` is not supported yet")
}
