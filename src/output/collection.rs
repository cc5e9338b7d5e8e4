//! ParaView's `.pvd` list of the files of a series, and the folder that holds them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use quick_xml::Writer;
use quick_xml::events::{BytesStart, Event};

use super::folder::{STEPS, remove};
use super::save;
use super::series::failed;
use crate::Result;

const HEAD: &str =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
const TAIL: &str = "</Collection>\n</VTKFile>\n";

/// A list that grows in a file of its own, which is a whole document after each step.
pub(super) struct Collection {
    /// Where the list goes once it is complete.
    path: PathBuf,
    partial: PathBuf,
    /// The partial list, locked against other runs.
    file: File,
    folder: String,
}

impl Collection {
    /// Takes over the `partial` list, with whatever an interrupted run left, and makes a new folder.
    pub fn start(path: PathBuf, partial: PathBuf) -> Result<Self> {
        let start = || {
            fs::create_dir_all(path.with_file_name(""))?;
            let mut file =
                File::options().write(true).create(true).truncate(false).open(&partial)?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                return Err(io::Error::other("another run is writing it"));
            }
            if let Ok(interrupted) = File::open(&partial) {
                // A run that was killed as it finished has the same steps in both lists.
                let kept = File::open(&path).ok().and_then(|list| STEPS.files(list, &path).next());
                let is_kept =
                    |step: &PathBuf| kept.as_ref().is_some_and(|k| k.parent() == step.parent());
                STEPS.files(interrupted, &path).filter(|step| !is_kept(step)).for_each(remove);
            }
            file.set_len(0)?;
            file.write_all([HEAD, TAIL].concat().as_bytes())?;
            Ok((file, STEPS.new_folder(&path)?))
        };
        let (file, folder) = start().map_err(failed(&partial))?;
        Ok(Self { path, partial, file, folder })
    }

    /// Lets `write` make the file `name` in the folder, and then lists it.
    pub fn add(
        &mut self,
        time: f64,
        name: &str,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        let relative = format!("{}/{name}", self.folder);
        write(&self.path.with_file_name(&self.folder).join(name))?;
        let time = format!("{time:?}");
        let attributes = [("timestep", &*time), (STEPS.attribute, &*relative)];
        let mut xml = Writer::new(Vec::new());
        xml.write_event(Event::Empty(BytesStart::new("DataSet").with_attributes(attributes)))
            .expect("writing into memory cannot fail");
        let entry = [&xml.into_inner(), &b"\n"[..], TAIL.as_bytes()].concat();
        let mut append = || {
            let end = self.file.seek(SeekFrom::End(-(TAIL.len() as i64)))?;
            // On a full disk, go back to the list as it was.
            self.file.write_all(&entry).or_else(|error| {
                self.file.set_len(end)?;
                self.file.seek(SeekFrom::Start(end))?;
                self.file.write_all(TAIL.as_bytes()).and(Err(error))
            })
        };
        append().map_err(failed(&self.partial))
    }

    /// Replaces the earlier list, and only then removes its steps.
    pub fn finish(self) -> Result<()> {
        let (earlier, own) = (File::open(&self.path), self.path.with_file_name(&self.folder));
        save(&self.path, |out| io::copy(&mut File::open(&self.partial)?, out).map(drop))?;
        fs::remove_file(&self.partial).map_err(failed(&self.partial))?;
        let stale = earlier.into_iter().flat_map(|list| STEPS.files(list, &self.path));
        stale.filter(|step| !step.starts_with(&own)).for_each(remove);
        Ok(())
    }
}
