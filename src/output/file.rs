//! Replaces a file all at once, or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;

use crate::{Error, Result};

/// Puts what `write` produces at `path`, making folders as needed. If anything fails, an earlier
/// file stays as it was.
pub fn save(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let saved = open(path).and_then(|mut file| {
        write(&mut file)?;
        file.commit()
    });
    saved.map_err(|source| Error::Write { path: path.to_owned(), source })
}

/// Checks, before any long work, that [`save`] can write to `path` and that it is none of `inputs`.
pub fn check_destination(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    // Opening makes the folders, without which a path such as `new/../input` does not resolve.
    let opened = open(path).and_then(AtomicWriteFile::discard);
    let target = path.canonicalize().ok();
    if target.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == target) {
        return Err(Error::input(path.display(), "is an input of this run; choose another output"));
    }
    opened.map_err(|source| Error::Write { path: path.to_owned(), source })
}

fn open(path: &Path) -> io::Result<AtomicWriteFile> {
    if let Some(folder) = path.parent().filter(|folder| !folder.exists()) {
        fs::create_dir_all(folder)?;
    }
    // Renaming would replace a link, a device or a protected file without a word.
    let names_folder = path.to_string_lossy().ends_with(std::path::is_separator);
    match fs::metadata(path) {
        Ok(old) if old.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(old) if old.permissions().readonly() => Err(io::Error::other("it is read-only")),
        Ok(_) => AtomicWriteFile::open(path.canonicalize()?),
        Err(_) if names_folder => Err(io::ErrorKind::IsADirectory.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => AtomicWriteFile::open(path),
        Err(error) => Err(error),
    }
}
