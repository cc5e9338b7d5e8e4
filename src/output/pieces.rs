//! A picture that several ranks share: a `.vtu` from each, and the `.pvtu` that lists them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::folder::{PIECES, remove};
use super::series::failed;
use super::{Vtu, save};
use crate::Result;
use crate::comm::Comm;

/// A folder of pieces that no list names yet. It goes if the job fails.
struct Unlisted(Option<PathBuf>);

impl Drop for Unlisted {
    fn drop(&mut self) {
        let _ = self.0.take().map(fs::remove_dir_all);
    }
}

impl Vtu {
    /// Writes this rank's piece, as all ranks of `comm` must, on a file system that they share.
    ///
    /// Once every piece is whole, rank 0 puts their list at its `path`, which should end in `.pvtu`, and
    /// then removes the pieces of an earlier list there.
    pub fn save_piece(&self, path: &Path, comm: Comm) -> Result<()> {
        let (mut name, mut unlisted) = (String::new(), Unlisted(None));
        if comm.rank() == 0 {
            name = PIECES.new_folder(path).map_err(failed(path))?;
            unlisted.0 = Some(path.with_file_name(&name));
        }
        let folder = path.with_file_name(&name).to_string_lossy().into_owned();
        let folder =
            PathBuf::from(&*String::from_utf8_lossy(&comm.broadcast(0, folder.into_bytes())));

        let piece = folder.join(format!("{}.vtu", comm.rank()));
        let written = if self.is_empty() { Ok(()) } else { save(&piece, |out| self.write(out)) };
        // No rank fails before all have stopped writing, so that nothing is left in the folder.
        let have_pieces = comm.gather(u8::from(!self.is_empty()));
        written?;
        comm.barrier();
        if comm.rank() > 0 {
            return Ok(());
        }

        let ranks = (0..comm.size()).filter(|&rank| have_pieces[rank] == 1);
        let pieces = Vec::from_iter(ranks.map(|rank| format!("{name}/{rank}.vtu")));
        let earlier = File::open(path);
        save(path, |out| self.write_list(&pieces, out))?;
        unlisted.0 = None;
        let stale = earlier.into_iter().flat_map(|list| PIECES.files(list, path));
        stale.filter(|piece| !piece.starts_with(&folder)).for_each(remove);
        Ok(())
    }
}
