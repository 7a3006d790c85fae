//! The numbers by which the kernel knows files, and the scratch files that editors keep beside a `spec`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use fuser::{Errno, INodeNo};

use crate::shell::tree::TreePath;

pub type SharedBytes = Rc<RefCell<Vec<u8>>>;

#[derive(Clone)]
pub enum Inode {
    Tree(TreePath),
    /// Only ever in memory.
    Scratch(SharedBytes),
}

pub struct Inodes {
    nodes: HashMap<INodeNo, Inode>,
    numbers: HashMap<TreePath, INodeNo>,
    /// By folder and name.
    scratch: BTreeMap<(u64, String), INodeNo>,
    last: u64,
}

impl Inodes {
    pub fn new() -> Self {
        Self {
            nodes: [(INodeNo::ROOT, Inode::Tree(TreePath::Root))].into(),
            numbers: [(TreePath::Root, INodeNo::ROOT)].into(),
            scratch: BTreeMap::new(),
            last: INodeNo::ROOT.0,
        }
    }

    pub fn get(&self, number: INodeNo) -> Result<Inode, Errno> {
        self.nodes.get(&number).cloned().ok_or(Errno::ENOENT)
    }

    pub fn path(&self, number: INodeNo) -> Result<TreePath, Errno> {
        match self.get(number)? {
            Inode::Tree(path) => Ok(path),
            Inode::Scratch(_) => Err(Errno::ENOTDIR),
        }
    }

    /// A path keeps its number, since editors take a new one for another file.
    pub fn number(&mut self, path: &TreePath) -> INodeNo {
        if let Some(number) = self.numbers.get(path) {
            return *number;
        }
        let number = self.add(Inode::Tree(path.clone()));
        self.numbers.insert(path.clone(), number);
        number
    }

    pub fn create_scratch(&mut self, folder: INodeNo, name: &str, bytes: Vec<u8>) -> INodeNo {
        let number = self.add(Inode::Scratch(Rc::new(bytes.into())));
        self.link_scratch(folder, name, number);
        number
    }

    pub fn link_scratch(&mut self, folder: INodeNo, name: &str, number: INodeNo) {
        self.scratch.insert((folder.0, name.into()), number);
    }

    pub fn unlink_scratch(&mut self, folder: INodeNo, name: &str) -> Option<INodeNo> {
        self.scratch.remove(&(folder.0, name.into()))
    }

    pub fn scratch(&self, folder: INodeNo, name: &str) -> Option<INodeNo> {
        self.scratch.get(&(folder.0, name.into())).copied()
    }

    pub fn scratch_in(&self, folder: INodeNo) -> Vec<(String, INodeNo)> {
        let inside = self
            .scratch
            .range((folder.0, String::new())..(folder.0 + 1, String::new()));
        inside
            .map(|((_, name), number)| (name.clone(), *number))
            .collect()
    }

    /// For a scratch file that was renamed onto `path`, and may still be open.
    pub fn redirect(&mut self, number: INodeNo, path: TreePath) {
        self.nodes.insert(number, Inode::Tree(path));
    }

    /// Frees a scratch file that has no name any more.
    pub fn forget(&mut self, number: INodeNo) {
        let is_scratch = matches!(self.nodes.get(&number), Some(Inode::Scratch(_)));
        if is_scratch && !self.scratch.values().any(|named| *named == number) {
            self.nodes.remove(&number);
        }
    }

    fn add(&mut self, node: Inode) -> INodeNo {
        self.last += 1;
        self.nodes.insert(INodeNo(self.last), node);
        INodeNo(self.last)
    }
}
