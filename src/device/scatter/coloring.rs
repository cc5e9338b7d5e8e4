//! Groups of writers that never meet.

use super::past_the_end;
use crate::device::host::Address;
use crate::device::view::storage::Storage;
use crate::device::{Backend, Cpu, Element, Vector, View, exclusive_scan_in_place};
use crate::{Error, Result};

/// Writers sorted into colours, so that no two of one colour share a target: the proof that lets
/// [`ScatterView::scatter_colored`](super::ScatterView::scatter_colored) write directly.
///
/// It is found on the host in linear time, so it pays when it is used many times. There are at
/// least as many colours as writers that share a target, and each is one parallel step.
///
/// ```
/// use fem_solve::device::{Coloring, Combine, Cpu, ScatterView, Strategy, View};
///
/// let segments = View::from_vec(&Cpu, "segments", [3, 2], vec![0, 1, 1, 2, 2, 3])?;
/// let halves = View::from_vec(&Cpu, "halves", [3, 2], vec![0.5; 6])?;
/// let coloring = Coloring::new(&segments)?;
/// assert_eq!(coloring.color_count(), 2);
///
/// let mut lengths = ScatterView::new(&Cpu, "lengths", [4], Combine::Sum, Strategy::Auto)?;
/// lengths.scatter_colored(&coloring, &halves)?;
/// assert_eq!(lengths.into_view()?.as_slice(), [0.5, 1.0, 1.0, 0.5]);
/// # Ok::<(), fem_solve::Error>(())
/// ```
#[derive(Debug)]
pub struct Coloring<B: Backend> {
    /// Where each colour starts in `writers`, and where the last ends.
    starts: Vec<usize>,
    writers: Vector<u32, B>,
    /// A row of targets for each of `writers`.
    indices: View<u32, 2, B>,
    largest_index: Option<u32>,
}

/// The writers of one colour, and a row of `width` indices for each.
pub(in crate::device) struct Color {
    pub count: usize,
    pub width: usize,
    pub writers: Address<u32>,
    pub indices: Address<u32>,
}

impl<B: Backend> Coloring<B> {
    /// Colours the rows of `indices`, each of which lists the targets of one writer.
    pub fn new(indices: &View<u32, 2, B, impl Storage>) -> Result<Self> {
        let (label, backend, [count, width]) =
            (indices.label(), indices.backend(), indices.extents());
        if u32::try_from(count).is_err() {
            return Err(Error::TooLarge(format!("view `{label}` has over 2^32 writers to colour")));
        }
        let mut rows = View::zeros(&Cpu, label, [count, width])?;
        rows.copy_from(indices)?;
        let row = |writer: usize| &rows.as_slice()[writer * width..][..width];
        let largest_index = rows.as_slice().iter().copied().max();
        let colors = first_fit((0..count).map(row), largest_index.map_or(0, |i| i as usize + 1))?;

        let mut starts = vec![0; colors.iter().max().map_or(0, |last| last + 1) + 1];
        colors.iter().for_each(|&color| starts[color] += 1);
        exclusive_scan_in_place(&mut starts, 0)?;
        let (mut next, mut writers) = (starts.clone(), vec![0; count]);
        for (writer, &color) in colors.iter().enumerate() {
            writers[next[color]] = writer as u32;
            next[color] += 1;
        }
        let sorted = writers.iter().flat_map(|&writer| row(writer as usize)).copied().collect();
        Ok(Self {
            starts,
            writers: Vector::from_vec(backend, label, [count], writers)?,
            indices: View::from_vec(backend, label, [count, width], sorted)?,
            largest_index,
        })
    }

    /// The number of colours.
    pub fn color_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of writers, and of targets that each has.
    pub fn extents(&self) -> [usize; 2] {
        self.indices.extents()
    }

    pub(super) fn colors(&self) -> impl Iterator<Item = Color> {
        let width = self.extents()[1];
        self.starts.array_windows().map(move |&[start, end]| Color {
            count: end - start,
            width,
            writers: Address(self.writers.address().at(start)),
            indices: Address(self.indices.address().at(start * width)),
        })
    }

    /// Refuses a view that lacks one of the targets.
    pub(super) fn check_targets<const RANK: usize>(
        &self,
        view: &View<impl Element, RANK, B>,
    ) -> Result<()> {
        match self.largest_index.filter(|&index| index as usize >= view.len()) {
            Some(index) => Err(past_the_end(self.indices.label(), index, view)),
            None => Ok(()),
        }
    }
}

/// Gives each writer the first of 64 colours that none of its targets has met. If there is none,
/// it takes the colour after all that they have met, which needs no search.
fn first_fit<'a>(writers: impl Iterator<Item = &'a [u32]>, targets: usize) -> Result<Vec<usize>> {
    const MASKED: usize = u64::BITS as usize;
    let mut masks = Vector::<u64, _>::zeros(&Cpu, "colours", [targets])?;
    let mut further = Vector::<usize, _>::zeros(&Cpu, "colours", [targets])?;
    let (masks, further) = (masks.as_mut_slice(), further.as_mut_slice());
    let color = |row: &[u32]| {
        let targets = || row.iter().map(|&target| target as usize);
        let free = targets().fold(0, |met, target| met | masks[target]).trailing_ones() as usize;
        if free < MASKED {
            targets().for_each(|target| masks[target] |= 1 << free);
            return free;
        }
        let met = targets().fold(0, |met, target| further[target].max(met));
        targets().for_each(|target| further[target] = met + 1);
        MASKED + met
    };
    Ok(writers.map(color).collect())
}
