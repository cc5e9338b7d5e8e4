//! The results of a transient: a `.pvd` series for ParaView, and its history as CSV and SVG.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::collection::Collection;
use super::plot::HistoryPlot;
use super::{CellStyle, Vtu, save, write_vtu};
use crate::analysis::{Moment, Observer};
use crate::{Error, Result};

/// Writes each state of a transient as it comes. Pass it to [`solve`](crate::solve) as the observer,
/// and [`finish`](Self::finish) it afterwards.
///
/// Until then the files of an earlier run stay as they were, and this run's are `STEM.partial.pvd` and
/// `STEM.partial.csv`, which can be read at any time. On several ranks each has a series of its own, and
/// each step is a `.pvtu`.
pub struct Series {
    path: PathBuf,
    style: CellStyle,
    plot: HistoryPlot,
    /// Opened with the first state, so that a run which is refused leaves nothing.
    partial: Option<(Collection, File)>,
}

impl Series {
    /// A series that will be `path`, which ends in `.pvd`. `title` heads its plot.
    pub fn new(path: impl Into<PathBuf>, title: &str, style: CellStyle) -> Self {
        Self { path: path.into(), style, plot: HistoryPlot::new(title), partial: None }
    }

    /// The files of the finished series, and then those that it has while it runs.
    pub fn paths(&self) -> [PathBuf; 5] {
        ["pvd", "csv", "svg", "partial.pvd", "partial.csv"].map(|end| self.path.with_extension(end))
    }

    /// Replaces the earlier run's files and removes its steps. Returns the files that were written.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let [pvd, csv, svg, _, rows] = self.paths();
        let Some((collection, _)) = self.partial else { return Ok(Vec::new()) };
        save(&csv, |out| io::copy(&mut File::open(&rows)?, out).map(drop))?;
        save(&svg, |out| out.write_all(self.plot.draw().as_bytes()))?;
        fs::remove_file(&rows).map_err(failed(&rows))?;
        collection.finish()?;
        Ok(vec![pvd, csv, svg])
    }
}

impl Observer for Series {
    fn moment(&mut self, moment: &Moment) -> Result<()> {
        let (comm, style) = (moment.comm(), self.style);
        let write = |path: &Path| match comm.is_alone() {
            true => write_vtu(path, moment.picture()?, style),
            false => Vtu::new(moment.picture()?, style).save_piece(path, comm),
        };
        // Rank 0 keeps the lists, and tells the others where their pieces go.
        if comm.rank() > 0 {
            return if moment.is_result { write(&self.path) } else { Ok(()) };
        }
        let [pvd, _, _, list, rows] = self.paths();
        let (collection, table) = match &mut self.partial {
            Some(partial) => partial,
            None => {
                let collection = Collection::start(pvd, list)?;
                let mut table = File::create(&rows).map_err(failed(&rows))?;
                let keys = moment.quantities.iter().map(|quantity| text_cell(&quantity.key));
                write_row(&mut table, "time".into(), keys).map_err(failed(&rows))?;
                self.partial.insert((collection, table))
            }
        };
        let values = moment.quantities.iter().map(|quantity| number_cell(quantity.value));
        write_row(table, number_cell(moment.time), values).map_err(failed(&rows))?;
        self.plot.add(moment);
        if moment.is_result {
            let extension = if comm.is_alone() { "vtu" } else { "pvtu" };
            let name = format!("{:01$}.{extension}", moment.step, moment.steps.to_string().len());
            collection.add(moment.time, &name, write)?;
        }
        Ok(())
    }
}

fn write_row(
    table: &mut File,
    first: String,
    rest: impl Iterator<Item = String>,
) -> io::Result<()> {
    let row = rest.fold(first, |row, cell| row + "," + &cell);
    table.write_all((row + "\n").as_bytes())
}

fn text_cell(text: &str) -> String {
    let is_plain = !text.contains([',', '"', '\n', '\r']);
    if is_plain { text.into() } else { format!("\"{}\"", text.replace('"', "\"\"")) }
}

fn number_cell(value: f64) -> String {
    if value.is_finite() { format!("{value:?}") } else { String::new() }
}

/// Blames `path` for an error.
pub(super) fn failed(path: &Path) -> impl FnOnce(io::Error) -> Error {
    |source| Error::Write { path: path.to_owned(), source }
}
