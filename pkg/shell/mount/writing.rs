//! Writing in a mount. Whatever way a program takes to save a `spec`, it writes a draft.

use fuser::{Errno, FileAttr, FileHandle, INodeNo, OpenFlags};
use rustix::fs::OFlags;

use super::files::{FileResult, MountedFiles, OpenFile, SPEC, Visit, has};
use super::inodes::Inode;
use crate::event;
use crate::settings::Timeout;
use crate::shell::tree::{ClusterFolder, Inside, LARGEST_SPEC, TreePath};

const LARGEST_SCRATCH: usize = 16 << 20;
/// How long a `spec` is absent for the process that removed it.
const ABSENCE: Timeout = Timeout::seconds(5);

impl MountedFiles {
    pub async fn create(
        &self,
        visit @ (process, folder): Visit,
        name: &str,
        flags: OpenFlags,
    ) -> FileResult<(FileAttr, FileHandle)> {
        let spec = self.cluster_at(folder)?.at(Inside::Spec);
        let number = if name == SPEC {
            self.removals.borrow_mut().remove(&visit);
            self.inodes.borrow_mut().number(&spec)
        } else {
            self.inodes
                .borrow_mut()
                .create_scratch(folder, name, Vec::new())
        };
        let empty = OpenFlags(flags.0 | OFlags::TRUNC.bits() as i32);
        let handle = self.open((process, number), empty).await?;
        Ok((self.attributes(number).await?, handle))
    }

    pub fn write(
        &self,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        flags: OpenFlags,
    ) -> FileResult<()> {
        let file = self.file(handle)?;
        let length = file.bytes.borrow().len();
        let start = if has(flags, OFlags::APPEND) {
            length
        } else {
            offset as usize
        };
        let end = start.saturating_add(data.len());
        self.resize(&file, end.max(length))?;
        file.bytes.borrow_mut()[start..end].copy_from_slice(data);
        Ok(())
    }

    /// Without a handle, it is for the file that the process has open.
    pub fn truncate(&self, visit: Visit, handle: Option<FileHandle>, size: u64) -> FileResult<()> {
        let file = match handle {
            Some(handle) => self.file(handle)?,
            None => self
                .open_as(visit.1)
                .into_iter()
                .find(|file| file.visit == visit)
                .ok_or(Errno::EPERM)?,
        };
        self.resize(&file, size as usize)
    }

    /// A shell's redirection closes the file once before it writes, so an empty one is never a draft.
    pub async fn flush(&self, handle: FileHandle) -> FileResult<()> {
        let file = self.file(handle)?;
        let Inode::Tree(TreePath::Cluster(folder, Inside::Spec)) = self.node(file.visit.1)? else {
            return Ok(());
        };
        let bytes = file.bytes.borrow().clone();
        if !bytes.is_empty() && file.is_dirty.take() {
            self.keep_draft(file.visit.0, &folder, &bytes).await?;
        }
        Ok(())
    }

    pub fn remove(&self, visit @ (_, folder): Visit, name: &str) -> FileResult<()> {
        if name == SPEC {
            let mut removals = self.removals.borrow_mut();
            removals.retain(|_, end| !end.has_passed());
            removals.insert(visit, ABSENCE.start());
            return Ok(());
        }
        self.inodes
            .borrow_mut()
            .unlink_scratch(folder, name)
            .map(drop)
            .ok_or(Errno::EPERM)
    }

    pub async fn rename(
        &self,
        from @ (process, folder): Visit,
        name: &str,
        to: INodeNo,
        new_name: &str,
    ) -> FileResult<()> {
        let (number, cluster) = (self.find(folder, name).await?, self.cluster_at(to)?);
        let node = self.node(number)?;
        let is_scratch = matches!(node, Inode::Scratch(_));
        let is_taken = new_name != SPEC
            && self
                .told(self.tree.child(&cluster.at(Inside::Folder), new_name).await)?
                .is_some();
        if is_taken || !(is_scratch || (name == SPEC && folder == to)) {
            return Err(Errno::EPERM);
        }
        let bytes = self.content(&node).await?;
        if new_name == SPEC {
            if bytes.is_empty() {
                return Err(Errno::EINVAL);
            }
            self.keep_draft(process, &cluster, &bytes).await?;
            self.removals.borrow_mut().remove(&(process, to));
            self.inodes
                .borrow_mut()
                .redirect(number, cluster.at(Inside::Spec));
        } else if is_scratch {
            self.inodes.borrow_mut().link_scratch(to, new_name, number);
        } else {
            self.inodes.borrow_mut().create_scratch(to, new_name, bytes);
        }
        self.remove(from, name)
    }

    /// Starts the draft of a new cluster.
    pub async fn make_folder(&self, parent: INodeNo, name: &str) -> FileResult<FileAttr> {
        let provider @ TreePath::Provider(_) = self.inodes.borrow().path(parent)? else {
            return Err(Errno::EPERM);
        };
        let folder = self
            .told(self.tree.cluster_named(&provider, name).await)
            .or(Err(Errno::EINVAL))?;
        if folder.name != name {
            return Err(Errno::EINVAL);
        }
        let text = self.told(self.tree.starter(&folder, None).await)?;
        self.told(self.tree.write_spec(&folder, text.as_bytes(), None).await)?;
        self.attributes(self.find(parent, name).await?).await
    }

    async fn keep_draft(
        &self,
        process: u32,
        folder: &ClusterFolder,
        bytes: &[u8],
    ) -> FileResult<()> {
        let visit = (
            process,
            self.inodes.borrow_mut().number(&folder.at(Inside::Spec)),
        );
        let read = self
            .reads
            .borrow()
            .iter()
            .position(|(earlier, _)| *earlier == visit);
        let seen = read.and_then(|index| self.reads.borrow_mut().remove(index));
        let fault = self
            .tree
            .write_spec(folder, bytes, seen.map(|(_, baseline)| baseline))
            .await;
        if let Some(fault) = self.told(fault)? {
            event::warn(fault.hint("the draft is kept, and cannot be saved as it is"));
        }
        Ok(())
    }

    fn resize(&self, file: &OpenFile, size: usize) -> FileResult<()> {
        let limit = match self.node(file.visit.1)? {
            Inode::Scratch(_) => LARGEST_SCRATCH,
            Inode::Tree(_) => LARGEST_SPEC,
        };
        if size > limit {
            // The part that came before must not become the draft.
            file.is_dirty.set(false);
            return Err(Errno::EFBIG);
        }
        file.bytes.borrow_mut().resize(size, 0);
        file.is_dirty.set(true);
        Ok(())
    }

    /// Only a cluster's own folder can be written to.
    fn cluster_at(&self, folder: INodeNo) -> FileResult<ClusterFolder> {
        match self.inodes.borrow().path(folder)? {
            TreePath::Cluster(cluster, Inside::Folder) => Ok(cluster),
            _ => Err(Errno::EPERM),
        }
    }
}
