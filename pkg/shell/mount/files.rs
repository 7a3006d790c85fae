//! The files of a mount: finding, describing and reading them.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::SystemTime;

use fuser::{Errno, FileAttr, FileHandle, FileType, INodeNo, OpenAccMode, OpenFlags};
use rustix::fs::OFlags;

use super::inodes::{Inode, Inodes, SharedBytes};
use crate::error::Problem;
use crate::settings::Deadline;
use crate::shell::tree::{Baseline, ClusterTree, Inside, TreePath};
use crate::{event, os};

pub const SPEC: &str = "spec";
/// How many reads of a `spec` are remembered, for the editor that saves it later.
const MOST_READS: usize = 4096;

pub type FileResult<T> = Result<T, Errno>;
/// A process, and the file or folder that it acts on.
pub type Visit = (u32, INodeNo);

pub struct OpenFile {
    pub visit: Visit,
    /// What the file held when it was opened, with what was written since.
    pub bytes: SharedBytes,
    pub is_dirty: Cell<bool>,
}

pub struct FolderEntry {
    pub name: String,
    pub number: INodeNo,
    pub kind: FileType,
}

pub struct MountedFiles {
    pub tree: Rc<ClusterTree>,
    pub inodes: RefCell<Inodes>,
    files: RefCell<HashMap<FileHandle, Rc<OpenFile>>>,
    folders: RefCell<HashMap<FileHandle, Rc<[FolderEntry]>>>,
    last_handle: Cell<u64>,
    /// The hash of each file's content, and since when it has that.
    versions: RefCell<HashMap<INodeNo, (u64, SystemTime)>>,
    hasher: RandomState,
    started: SystemTime,
    /// The cluster as each process read it, newest first.
    pub reads: RefCell<VecDeque<(Visit, Baseline)>>,
    /// Editors and `mv` remove a file before they create it anew. For all others, it never goes.
    pub removals: RefCell<HashMap<Visit, Deadline>>,
    last_failure: RefCell<Option<Problem>>,
}

impl MountedFiles {
    pub fn new(tree: Rc<ClusterTree>) -> Self {
        Self {
            tree,
            inodes: RefCell::new(Inodes::new()),
            files: RefCell::default(),
            folders: RefCell::default(),
            last_handle: Cell::new(0),
            versions: RefCell::default(),
            hasher: RandomState::new(),
            started: SystemTime::now(),
            reads: RefCell::default(),
            removals: RefCell::default(),
            last_failure: RefCell::default(),
        }
    }

    pub async fn look_up(&self, visit @ (_, folder): Visit, name: &str) -> FileResult<FileAttr> {
        if name == SPEC
            && self
                .removals
                .borrow()
                .get(&visit)
                .is_some_and(|end| !end.has_passed())
        {
            return Err(Errno::ENOENT);
        }
        self.attributes(self.find(folder, name).await?).await
    }

    pub async fn attributes(&self, number: INodeNo) -> FileResult<FileAttr> {
        let node = self.node(number)?;
        let (kind, perm) = match &node {
            Inode::Tree(path) if path.is_folder() => (FileType::Directory, 0o700),
            Inode::Scratch(_) | Inode::Tree(TreePath::Cluster(_, Inside::Spec)) => {
                (FileType::RegularFile, 0o600)
            }
            Inode::Tree(_) => (FileType::RegularFile, 0o400),
        };
        let unsaved = self
            .open_as(number)
            .into_iter()
            .find(|file| file.is_dirty.get());
        let content = match (&node, unsaved) {
            _ if kind == FileType::Directory => Vec::new(),
            (_, Some(file)) => file.bytes.borrow().clone(),
            // As in /proc, it has no size, or `ls -l` would have to make the plan.
            (Inode::Tree(TreePath::Cluster(folder, Inside::Plan)), _)
                if self.told(self.tree.has_draft(folder).await)? =>
            {
                Vec::new()
            }
            _ => self.content(&node).await?,
        };
        let (size, time) = (content.len() as u64, self.changed(number, &content));
        Ok(FileAttr {
            ino: number,
            size,
            blocks: size.div_ceil(512),
            atime: time,
            mtime: time,
            ctime: time,
            crtime: self.started,
            kind,
            perm,
            nlink: 1,
            uid: os::user_id(),
            gid: rustix::process::getegid().as_raw(),
            rdev: 0,
            blksize: 4096,
            flags: 0,
        })
    }

    pub async fn open_folder(&self, number: INodeNo) -> FileResult<FileHandle> {
        let path = self.inodes.borrow().path(number)?;
        let children = self.told(self.tree.list(&path).await)?;
        let mut inodes = self.inodes.borrow_mut();
        let own = [(".".into(), path.clone()), ("..".into(), path.parent())];
        let mut entries = Vec::new();
        for (name, path) in own
            .into_iter()
            .chain(children.into_iter().map(|it| (it.name(), it)))
        {
            let kind = if path.is_folder() {
                FileType::Directory
            } else {
                FileType::RegularFile
            };
            entries.push(FolderEntry {
                name,
                number: inodes.number(&path),
                kind,
            });
        }
        for (name, number) in inodes.scratch_in(number) {
            entries.push(FolderEntry {
                name,
                number,
                kind: FileType::RegularFile,
            });
        }
        let handle = self.new_handle();
        self.folders.borrow_mut().insert(handle, entries.into());
        Ok(handle)
    }

    pub fn entries(&self, handle: FileHandle) -> FileResult<Rc<[FolderEntry]>> {
        self.folders
            .borrow()
            .get(&handle)
            .cloned()
            .ok_or(Errno::EBADF)
    }

    pub async fn open(
        &self,
        visit @ (_, number): Visit,
        flags: OpenFlags,
    ) -> FileResult<FileHandle> {
        let writes = flags.acc_mode() != OpenAccMode::O_RDONLY;
        let truncates = writes && has(flags, OFlags::TRUNC);
        let bytes = match self.node(number)? {
            Inode::Scratch(bytes) => bytes,
            Inode::Tree(TreePath::Cluster(_, Inside::Spec)) if truncates => Rc::default(),
            Inode::Tree(TreePath::Cluster(folder, Inside::Spec)) => {
                let (text, baseline) = self
                    .told(self.tree.spec(&folder).await)?
                    .ok_or(Errno::ENOENT)?;
                let mut reads = self.reads.borrow_mut();
                reads.retain(|(earlier, _)| *earlier != visit);
                reads.truncate(MOST_READS);
                if let Some(baseline) = baseline {
                    reads.push_front((visit, baseline));
                }
                Rc::new(text.into_bytes().into())
            }
            _ if writes => return Err(Errno::EACCES),
            node => Rc::new(self.content(&node).await?.into()),
        };
        if truncates {
            bytes.borrow_mut().clear();
        }
        let (handle, is_dirty) = (self.new_handle(), Cell::new(truncates));
        self.files.borrow_mut().insert(
            handle,
            Rc::new(OpenFile {
                visit,
                bytes,
                is_dirty,
            }),
        );
        Ok(handle)
    }

    pub fn read(&self, handle: FileHandle, offset: u64, size: u32) -> FileResult<Vec<u8>> {
        let file = self.file(handle)?;
        let bytes = file.bytes.borrow();
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(size as usize)].to_vec())
    }

    pub fn close(&self, handle: FileHandle) {
        if let Some(file) = self.files.borrow_mut().remove(&handle)
            && file.is_dirty.get()
            && let Ok(Inode::Tree(path)) = self.node(file.visit.1)
        {
            event::warn(format_args!("`{path}` was left empty, so it is as it was"));
        }
        self.folders.borrow_mut().remove(&handle);
    }

    pub async fn find(&self, folder: INodeNo, name: &str) -> FileResult<INodeNo> {
        if let Some(number) = self.inodes.borrow().scratch(folder, name) {
            return Ok(number);
        }
        let parent = self.inodes.borrow().path(folder)?;
        let path = self
            .told(self.tree.child(&parent, name).await)?
            .ok_or(Errno::ENOENT)?;
        Ok(self.inodes.borrow_mut().number(&path))
    }

    pub async fn content(&self, node: &Inode) -> FileResult<Vec<u8>> {
        match node {
            Inode::Scratch(bytes) => Ok(bytes.borrow().clone()),
            Inode::Tree(path) => self
                .told(self.tree.read(path).await)?
                .map(Into::into)
                .ok_or(Errno::ENOENT),
        }
    }

    /// When the content was first seen as it is now, by which editors notice a change.
    fn changed(&self, number: INodeNo, content: &[u8]) -> SystemTime {
        let (hash, mut versions) = (self.hasher.hash_one(content), self.versions.borrow_mut());
        let version = versions.entry(number).or_insert((hash, self.started));
        if version.0 != hash {
            *version = (hash, SystemTime::now());
        }
        version.1
    }

    pub fn node(&self, number: INodeNo) -> FileResult<Inode> {
        self.inodes.borrow().get(number)
    }

    pub fn file(&self, handle: FileHandle) -> FileResult<Rc<OpenFile>> {
        self.files
            .borrow()
            .get(&handle)
            .cloned()
            .ok_or(Errno::EBADF)
    }

    pub fn open_as(&self, number: INodeNo) -> Vec<Rc<OpenFile>> {
        self.files
            .borrow()
            .values()
            .filter(|file| file.visit.1 == number)
            .cloned()
            .collect()
    }

    fn new_handle(&self) -> FileHandle {
        self.last_handle.update(|last| last + 1);
        FileHandle(self.last_handle.get())
    }

    /// The caller gets only a number, so the words go to the mount's terminal, once for a whole search.
    pub fn told<T>(&self, result: anyhow::Result<T>) -> FileResult<T> {
        result.map_err(|error| {
            let problem = Problem::of(&error);
            if self.last_failure.replace(Some(problem.clone())).as_ref() != Some(&problem) {
                event::warn(problem);
            }
            Errno::EIO
        })
    }
}

pub fn has(flags: OpenFlags, flag: OFlags) -> bool {
    flags.0 & flag.bits() as i32 != 0
}
