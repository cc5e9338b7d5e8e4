//! The numbered folder in which a run keeps the files that its `.pvd` or `.pvtu` lists.
//!
//! Each run makes a new one, so an earlier result stays whole until its list is replaced.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

/// A kind of list.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    /// What its folders are named after.
    noun: &'static str,
    /// The attribute that holds the path of a file.
    pub attribute: &'static str,
}

/// The states of a series, in a `.pvd`.
pub(super) const STEPS: Listing = Listing { noun: "steps", attribute: "file" };

/// The ranks' parts of one picture, in a `.pvtu`.
pub(super) const PIECES: Listing = Listing { noun: "pieces", attribute: "Source" };

impl Listing {
    /// How the folders of the list at `path` begin. A number follows.
    fn prefix(self, path: &Path) -> String {
        format!("{}.{}-", path.file_stem().unwrap_or_default().to_string_lossy(), self.noun)
    }

    /// Makes a folder beside the list at `path`, and returns its name.
    pub fn new_folder(self, path: &Path) -> io::Result<String> {
        fs::create_dir_all(path.with_file_name(""))?;
        for name in (1..).map(|number: u64| format!("{}{number}", self.prefix(path))) {
            match fs::create_dir(path.with_file_name(&name)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                made => return made.map(|()| name),
            }
        }
        unreachable!("some number is free")
    }

    /// The files in `list` that a run made for the list at `path`. Any others are the user's.
    pub fn files(self, list: File, path: &Path) -> impl Iterator<Item = PathBuf> {
        let (mut reader, mut buffer) = (Reader::from_reader(BufReader::new(list)), Vec::new());
        let files = std::iter::from_fn(move || {
            buffer.clear();
            match reader.read_event_into(&mut buffer).ok()? {
                Event::Eof => None,
                Event::Empty(tag) => Some(self.path_in(&tag)),
                _ => Some(None),
            }
        });
        let prefix = self.prefix(path);
        files.flatten().filter_map(move |file| {
            let (folder, name) = file.split_once('/')?;
            let stem = name.strip_suffix(".vtu").or(name.strip_suffix(".pvtu"))?;
            let is_ours = [folder.strip_prefix(&prefix)?, stem]
                .iter()
                .all(|number| number.parse::<u64>().is_ok());
            is_ours.then(|| path.with_file_name(folder).join(name))
        })
    }

    fn path_in(self, tag: &BytesStart) -> Option<String> {
        Some(tag.try_get_attribute(self.attribute).ok()??.unescape_value().ok()?.into_owned())
    }
}

/// Removes a listed file with its pieces, and its folder once that is empty. What cannot be removed only
/// takes up space.
pub(super) fn remove(file: PathBuf) {
    if file.extension().is_some_and(|extension| extension == "pvtu") {
        File::open(&file).into_iter().flat_map(|list| PIECES.files(list, &file)).for_each(remove);
    }
    let _ = fs::remove_file(&file);
    let _ = fs::remove_dir(file.with_file_name(""));
}
