//! Puts this executable into Porter's home.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{NAME, VERSION};
use crate::error::Problem;
use crate::event;
use crate::os;

/// Not under `mixins`, where Porter would take a copy for a mixin, or build it into every bundle.
const BACKUPS: &str = "backups";

/// Installs this executable as the client, and `runtime` or else this executable as what runs in bundles.
pub fn self_install(porter_home: Option<&Path>, runtime: Option<&Path>) -> Result<()> {
    let home = porter_home
        .map(Path::to_owned)
        .or_else(|| {
            std::env::var_os("PORTER_HOME")
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        })
        .or_else(|| Some(dirs::home_dir()?.join(".porter")))
        .context(
            Problem::new("cannot tell where Porter's home is").hint("give `--porter-home FOLDER`"),
        )?;
    let client = read(&std::env::current_exe().context("cannot find this executable")?)?;
    let given_runtime = runtime.map(read_runtime).transpose()?;
    ensure!(
        given_runtime.is_some() || is_linux_amd64(&client),
        Problem::new(format!(
            "bundles run on linux/amd64, and this executable is for {OS}/{ARCH}"
        ))
        .hint(format!(
            "get `{NAME}-linux-amd64` from the release v{VERSION}, or from `build/release` on \
             such a machine, and give it as `--runtime FILE`"
        ))
    );
    let files = [
        (format!("{NAME}{EXE_SUFFIX}"), &client),
        (
            format!("runtimes/{NAME}-runtime"),
            given_runtime.as_ref().unwrap_or(&client),
        ),
    ];

    let folder = home.join("mixins").join(NAME);
    let mut present = Vec::new();
    for (name, _) in &files {
        present.extend(read_if_present(&folder.join(name))?.map(|content| (name, content)));
    }
    let is_replacing = present
        .iter()
        .any(|(name, old)| !files.contains(&((*name).clone(), old)));
    if is_replacing {
        let backup = new_backup_folder(&home)?;
        present
            .iter()
            .try_for_each(|(name, content)| write(&backup.join(name), content))?;
        event::note(format_args!(
            "Kept the mixin that was there in `{}`",
            backup.display()
        ));
    }
    files
        .iter()
        .try_for_each(|(name, content)| write(&folder.join(name), content))?;
    event::note(format_args!(
        "Installed the {NAME} mixin v{VERSION} in `{}`",
        folder.display()
    ));
    if is_replacing {
        event::note("hint: `porter build --force` puts it into a bundle that is already built");
    }
    if given_runtime.is_none() && !cfg!(target_feature = "crt-static") {
        event::warn(
            Problem::new(
                "this executable is dynamically linked, so a bundle's image needs this machine's \
                 C library or a newer one",
            )
            .hint(format!(
                "`{NAME}-linux-amd64` from a release or from `build/release` runs in any image; \
                 give it as `--runtime FILE`"
            )),
        );
    }
    Ok(())
}

fn read_runtime(path: &Path) -> Result<Vec<u8>> {
    let content = read(path)?;
    ensure!(
        is_linux_amd64(&content),
        Problem::new(format!(
            "`{}` is not a linux/amd64 executable",
            path.display()
        ))
        .hint(format!(
            "`--runtime` takes `{NAME}-linux-amd64` from the release v{VERSION}"
        ))
    );
    Ok(content)
}

/// By the ELF header: 64 bits, little-endian, the System V or GNU ABI, and x86-64.
fn is_linux_amd64(executable: &[u8]) -> bool {
    matches!(executable, [0x7f, b'E', b'L', b'F', 2, 1, _, 0 | 3, ..])
        && executable.get(18..20) == Some(&[0x3e, 0])
}

fn read(path: &Path) -> Result<Vec<u8>> {
    read_if_present(path)?.with_context(|| format!("there is no file `{}`", path.display()))
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => {
            ensure!(
                !found.is_ok_and(|found| !found.is_file()),
                "`{}` is not a file",
                path.display()
            );
            fs::read(path)
                .map(Some)
                .with_context(|| format!("cannot read `{}`", path.display()))
        }
    }
}

fn write(path: &Path, executable: &[u8]) -> Result<()> {
    os::write_file(path, executable, 0o755)
        .with_context(|| format!("cannot write `{}`", path.display()))
}

/// An earlier copy is never written over: it may be the only one of the Go mixin.
fn new_backup_folder(home: &Path) -> Result<PathBuf> {
    let parent = home.join(BACKUPS);
    let mut number = 1;
    loop {
        let folder = parent.join(format!("{NAME}-{number}"));
        match fs::create_dir_all(&parent).and_then(|()| fs::create_dir(&folder)) {
            Ok(()) => return Ok(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && parent.is_dir() => {
                number += 1
            }
            Err(error) => {
                return Err(error).with_context(|| format!("cannot create `{}`", folder.display()));
            }
        }
    }
}
