//! Stands in for the mount where there is no FUSE.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::mounted::Mounted;
use super::tree::ClusterTree;
use crate::error::Problem;
use crate::event::Reporter;

pub fn mount(_: Rc<ClusterTree>, _: &Path, _: Arc<dyn Reporter>) -> Result<Mounted> {
    bail!(
        Problem::new("a mount needs FUSE, which this system lacks").hint("use Linux, WSL or macOS")
    )
}
