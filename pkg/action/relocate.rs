//! A step's `move`, `export` or `import`.

use anyhow::{Result, bail};

use super::Run;

pub async fn carry_out(_run: &Run<'_>) -> Result<()> {
    bail!("`move`, `export` and `import` are not supported yet")
}
