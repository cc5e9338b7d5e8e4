//! Compiled kernels on disk.
//!
//! The cache can only save time. An entry holds its whole key and a checksum, so a damaged or
//! foreign file is a miss; it appears by renaming, so runs may share the folder; and one that
//! cannot be written is done without.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use atomic_write_file::AtomicWriteFile;

use crate::Result;

pub(super) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The folder that `FEM_SOLVE_CACHE` names, or else one in the user's cache folder.
    pub fn of_user() -> Self {
        let named = env::var_os("FEM_SOLVE_CACHE").filter(|name| !name.is_empty());
        let usual = || Some(dirs::cache_dir()?.join("fem-solve").join("kernels"));
        Self { folder: named.map(PathBuf::from).or_else(usual) }
    }

    /// What is stored under `key`, or else what `make` returns, which is then stored.
    pub fn get_or_make(
        &self,
        key: &str,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(folder) = &self.folder else { return make() };
        let path = folder.join(format!("{:016x}.kernel", hash(key.as_bytes())));
        let header = format!("{}\n{key}", key.len());
        if let Some(value) = read(&path, &header) {
            return Ok(value);
        }
        let value = make()?;
        let _ = fs::create_dir_all(folder).and_then(|()| write(&path, &header, &value));
        Ok(value)
    }
}

fn read(path: &Path, header: &str) -> Option<Vec<u8>> {
    let entry = fs::read(path).ok()?;
    let (checksum, value) = entry.strip_prefix(header.as_bytes())?.split_first_chunk()?;
    (*checksum == hash(value).to_le_bytes()).then(|| value.to_vec())
}

fn write(path: &Path, header: &str, value: &[u8]) -> io::Result<()> {
    let mut file = AtomicWriteFile::open(path)?;
    file.write_all(&[header.as_bytes(), &hash(value).to_le_bytes(), value].concat())?;
    file.commit()
}

/// Another Rust version may hash differently, which costs one miss.
fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fetch(cache: &Cache, key: &str, fresh: &[u8]) -> Vec<u8> {
        cache.get_or_make(key, || Ok(fresh.to_vec())).unwrap()
    }

    #[test]
    fn an_entry_is_found_by_its_own_key_until_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        assert_eq!(fetch(&cache, "key", b"old"), b"old");
        let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
        assert_eq!(fetch(&cache, "key", b"new"), b"old");
        assert_eq!(fetch(&cache, "other", b"new"), b"new");

        let whole = fs::read(&path).unwrap();
        for place in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[place] ^= 1;
            for damaged in [&whole[..place], &flipped] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(fetch(&cache, "key", b"new"), b"new");
                assert_eq!(fetch(&cache, "key", b"newer"), b"new");
            }
        }
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_done_without() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache { folder: Some(file.path().join("below")) };
        assert_eq!(fetch(&cache, "key", b"old"), b"old");
        assert_eq!(fetch(&cache, "key", b"new"), b"new");
    }

    #[test]
    fn writers_at_once_leave_one_whole_entry() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: Some(folder.path().into()) };
        let value = vec![7; 1 << 20];
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_eq!(fetch(&cache, "key", &value), value));
            }
        });
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(fetch(&cache, "key", b"new"), value);
    }
}
