//! How much input is read. `docs/reference/limits.md` states the same figures.

use anyhow::{Result, anyhow, ensure};

use crate::error::Problem;

pub const MIB: usize = 1 << 20;

/// One file, download or built kustomization.
pub const FILE_BYTES: usize = 64 * MIB;
/// A step payload, `porter.yaml` or `clusterctl.yaml`.
pub const SETTINGS_BYTES: usize = 4 * MIB;
/// Objects in one step.
pub const OBJECTS: usize = 100_000;
/// Maps and lists inside each other. It leaves room under the 128 of serde_json, which reads the server's answers.
pub const NESTING: usize = 100;
/// What the anchors and aliases of one step may copy, as memory.
pub const ALIAS_BYTES: usize = 128 * MIB;
/// What the objects of one step may take, as memory. Size on disk does not bound this: `{a: 1}` grows a hundredfold.
pub const MEMORY_BYTES: usize = 512 * MIB;
/// The YAML that one step may read again: a document once for each spelling in it that only YAML 1.1 allows.
pub const REREAD_BYTES: usize = 64 * MIB;

/// The `${…}` in one provider's components or template.
pub const REFERENCES: usize = 1_000_000;

/// The memory of any value or key, beside its text.
pub(super) const VALUE_COST: usize = 64;
/// The memory of a short list, beside its items.
pub(super) const LIST_COST: usize = 192;
/// The memory of an anchor, beside its copy.
pub(super) const ANCHOR_COST: usize = 256;
/// The memory of a map with few keys, beside those.
pub(super) const MAP_COST: usize = 640;

/// What has been read so far.
#[derive(Clone, Default)]
pub(super) struct Budget {
    objects: usize,
    copied: usize,
    memory: usize,
    reread: usize,
}

impl Budget {
    pub fn count_object(&mut self) -> Result<()> {
        self.objects += 1;
        ensure!(
            self.objects <= OBJECTS,
            Problem::new(format!("more than the limit of {OBJECTS} objects"))
                .hint("split them over several steps")
        );
        Ok(())
    }

    pub fn allocate(&mut self, bytes: usize) -> Result<()> {
        self.memory = self.memory.saturating_add(bytes);
        ensure!(
            self.memory <= MEMORY_BYTES,
            Problem::new(format!(
                "the objects need more than the limit of {} MiB of memory",
                MEMORY_BYTES / MIB
            ))
            .hint("split them over several steps")
        );
        Ok(())
    }

    pub fn copy(&mut self, bytes: usize) -> Result<()> {
        self.copied = self.copied.saturating_add(bytes);
        ensure!(
            self.copied <= ALIAS_BYTES,
            Problem::new(format!(
                "aliases expand to more than the limit of {} MiB",
                ALIAS_BYTES / MIB
            ))
            .hint("look for anchors that repeat other anchors")
        );
        self.allocate(bytes)
    }

    pub fn reread(&mut self, bytes: usize) -> Result<()> {
        self.reread = self.reread.saturating_add(bytes);
        ensure!(
            self.reread <= REREAD_BYTES,
            Problem::new(
                "more spellings that only YAML 1.1 allows than the limit for documents this large"
            )
            .hint(
                "put a space before each `#` comment, and quotes around `-` and `text:` inside `[]`"
            )
        );
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.objects > OBJECTS
            || self.copied > ALIAS_BYTES
            || self.memory > MEMORY_BYTES
            || self.reread > REREAD_BYTES
    }
}

pub(super) fn check_nesting(depth: usize) -> Result<()> {
    if depth <= NESTING {
        Ok(())
    } else {
        Err(too_deep())
    }
}

pub(super) fn too_deep() -> anyhow::Error {
    anyhow!("maps and lists are nested deeper than the limit of {NESTING} levels")
}

pub(super) fn check_size(bytes: usize, name: &str) -> Result<()> {
    ensure!(
        bytes <= FILE_BYTES,
        Problem::new(format!(
            "`{name}` is larger than the limit of {} MiB",
            FILE_BYTES / MIB
        ))
        .hint("check that it is the right file, or split it")
    );
    Ok(())
}
