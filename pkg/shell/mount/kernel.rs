//! FUSE's requests, passed on to the thread that holds the tree.

use std::ffi::OsStr;
use std::io;
use std::time::{Duration, SystemTime};

use fuser::{
    BsdFileFlags, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation,
    INodeNo, InitFlags, KernelConfig, LockOwner, OpenFlags, Owner, RenameFlags, ReplyAttr,
    ReplyCreate, ReplyData, ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyWrite, Request,
    TimeOrNow, WriteFlags,
};

use super::files::MountedFiles;
use crate::shell::remote::Remote;

/// For files, since a draft may change in another process.
const UNCACHED: Duration = Duration::ZERO;
/// Spares a search most of its requests. What a folder holds is never cached.
const FOLDER_CACHED: Duration = Duration::from_secs(1);
/// Reads do not stop at the size that a file had a moment ago.
const DIRECT: FopenFlags = FopenFlags::FOPEN_DIRECT_IO;

pub struct KernelRequests(pub Remote<MountedFiles>);

impl Filesystem for KernelRequests {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        // A kernel without it truncates in a request of its own.
        let _ = config.add_capabilities(InitFlags::FUSE_ATOMIC_O_TRUNC);
        Ok(())
    }

    fn lookup(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let (visit, name) = ((request.pid(), folder), text(name));
        self.0
            .start(async move |files| entry(reply, files.look_up(visit, &name).await));
    }

    fn forget(&self, _: &Request, number: INodeNo, _: u64) {
        self.0
            .start(async move |files| files.inodes.borrow_mut().forget(number));
    }

    fn getattr(&self, _: &Request, number: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.0
            .start(async move |files| attributes(reply, files.attributes(number).await));
    }

    /// Changes of mode, owner and times are accepted and ignored.
    #[rustfmt::skip]
    fn setattr(
        &self, request: &Request, number: INodeNo, _: Option<u32>, _: Option<u32>, _: Option<u32>,
        size: Option<u64>, _: Option<TimeOrNow>, _: Option<TimeOrNow>, _: Option<SystemTime>,
        handle: Option<FileHandle>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<SystemTime>, _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        let visit = (request.pid(), number);
        self.0.start(async move |files| {
            match size.map(|size| files.truncate(visit, handle, size)) {
                Some(Err(error)) => reply.error(error),
                _ => attributes(reply, files.attributes(number).await),
            }
        });
    }

    fn mkdir(
        &self,
        _: &Request,
        folder: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let name = text(name);
        self.0
            .start(async move |files| entry(reply, files.make_folder(folder, &name).await));
    }

    fn unlink(&self, request: &Request, folder: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let (visit, name) = ((request.pid(), folder), text(name));
        self.0
            .start(async move |files| done(reply, files.remove(visit, &name)));
    }

    fn rmdir(&self, _: &Request, _: INodeNo, _: &OsStr, reply: ReplyEmpty) {
        reply.error(Errno::EPERM);
    }

    fn rename(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        to: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        // Programs then rename the plain way.
        if !flags.is_empty() {
            return reply.error(Errno::EINVAL);
        }
        let (visit, name, new_name) = ((request.pid(), folder), text(name), text(new_name));
        self.0
            .start(async move |files| done(reply, files.rename(visit, &name, to, &new_name).await));
    }

    fn open(
        &self,
        request: &Request,
        number: INodeNo,
        flags: OpenFlags,
        _: bool,
        reply: ReplyOpen,
    ) {
        let visit = (request.pid(), number);
        self.0
            .start(async move |files| opened(reply, files.open(visit, flags).await, DIRECT));
    }

    fn create(
        &self,
        request: &Request,
        folder: INodeNo,
        name: &OsStr,
        _: u32,
        _: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let (visit, name) = ((request.pid(), folder), text(name));
        self.0.start(
            async move |files| match files.create(visit, &name, OpenFlags(flags)).await {
                Ok((found, handle)) => {
                    reply.created(&UNCACHED, &found, Generation(0), handle, DIRECT)
                }
                Err(error) => reply.error(error),
            },
        );
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        self.0
            .start(async move |files| match files.read(handle, offset, size) {
                Ok(bytes) => reply.data(&bytes),
                Err(error) => reply.error(error),
            });
    }

    fn write(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        _: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let data = data.to_vec();
        self.0.start(
            async move |files| match files.write(handle, offset, &data, flags) {
                Ok(()) => reply.written(data.len() as u32),
                Err(error) => reply.error(error),
            },
        );
    }

    fn flush(&self, _: &Request, _: INodeNo, handle: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        self.0
            .start(async move |files| done(reply, files.flush(handle).await));
    }

    fn fsync(&self, _: &Request, _: INodeNo, handle: FileHandle, _: bool, reply: ReplyEmpty) {
        self.0
            .start(async move |files| done(reply, files.flush(handle).await));
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.0.start(async move |files| files.close(handle));
        reply.ok();
    }

    fn opendir(&self, _: &Request, number: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.0.start(async move |files| {
            opened(reply, files.open_folder(number).await, FopenFlags::empty())
        });
    }

    fn readdir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        mut reply: ReplyDirectory,
    ) {
        self.0.start(async move |files| {
            let entries = match files.entries(handle) {
                Ok(entries) => entries,
                Err(error) => return reply.error(error),
            };
            for (next, entry) in (1..).zip(entries.iter()).skip(offset as usize) {
                let is_full = reply.add(entry.number, next, entry.kind, &entry.name);
                if is_full {
                    break;
                }
            }
            reply.ok();
        });
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.0.start(async move |files| files.close(handle));
        reply.ok();
    }
}

fn text(name: &OsStr) -> String {
    name.to_string_lossy().into_owned()
}

fn lifetime(found: &FileAttr) -> Duration {
    match found.kind {
        FileType::Directory => FOLDER_CACHED,
        _ => UNCACHED,
    }
}

fn entry(reply: ReplyEntry, result: Result<FileAttr, Errno>) {
    match result {
        Ok(found) => reply.entry(&lifetime(&found), &found, Generation(0)),
        Err(error) => reply.error(error),
    }
}

fn attributes(reply: ReplyAttr, result: Result<FileAttr, Errno>) {
    match result {
        Ok(found) => reply.attr(&lifetime(&found), &found),
        Err(error) => reply.error(error),
    }
}

fn opened(reply: ReplyOpen, result: Result<FileHandle, Errno>, flags: FopenFlags) {
    match result {
        Ok(handle) => reply.opened(handle, flags),
        Err(error) => reply.error(error),
    }
}

fn done(reply: ReplyEmpty, result: Result<(), Errno>) {
    match result {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error),
    }
}
