//! Users, file modes and sockets on Unix.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

/// A static glibc would load the modules that the image's `nsswitch.conf` names, which belong to another glibc.
///
/// # Safety
///
/// The process must have no other thread.
pub unsafe fn keep_to_built_in_lookups() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: the strings are constants, and no other thread is looking anything up.
        unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
            __nss_configure_lookup(c"passwd".as_ptr(), c"files".as_ptr());
        }
    }
}

/// Whether `path` is a real folder that belongs to this user and that nobody else can write to.
pub fn is_private_folder(path: &Path) -> bool {
    fs::symlink_metadata(path)
        .is_ok_and(|found| found.is_dir() && found.uid() == user_id() && found.mode() & 0o022 == 0)
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

/// A way to open connections to the socket at `path`.
pub fn through_socket(
    path: std::path::PathBuf,
) -> io::Result<impl Fn() -> SocketConnecting + Clone + Send + Sync> {
    Ok(move || -> SocketConnecting { Box::pin(tokio::net::UnixStream::connect(path.clone())) })
}

type SocketConnecting = futures::future::BoxFuture<'static, io::Result<tokio::net::UnixStream>>;
