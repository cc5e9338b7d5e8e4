//! The algorithms on CPU threads.
//!
//! # Safety
//!
//! Every function here needs lanes of one length in host memory: inputs that nothing else writes,
//! and outputs that nothing else touches. Only a scan's input may be its output.

use std::array;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Lane, Scan};
use crate::device::host::{CHUNK, chunk, for_chunks, map_chunks};
use crate::device::pack::{Pack, Stream, prefetch};
use crate::device::{Combine, Element};

/// Compiles `$body` twice, so that it vectorises where the lanes have no gaps.
macro_rules! with_known_strides {
    ($($lane:ident),* => $body:expr) => {
        if $($lane.stride == 1)&&* {
            $(let $lane = Lane { stride: 1, ..$lane };)*
            $body
        } else {
            $body
        }
    };
}

pub(super) unsafe fn reduce<T: Element>(input: Lane<T>, combine: Combine) -> T {
    let identity = combine.identity();
    // SAFETY: chunks lie inside the lane.
    let partials = map_chunks(input.len, &|range| unsafe {
        match combine {
            Combine::Sum => fold(input, range, identity, T::plus),
            Combine::Product => fold(input, range, identity, T::times),
            Combine::Min => fold(input, range, identity, T::lesser),
            Combine::Max => fold(input, range, identity, T::greater),
        }
    });
    partials.fold(identity, |a, b| combine.apply(a, b))
}

/// Folds `range` of the lane with independent accumulators, which hide latency and vectorise. It
/// reads two halves at once, as one sequence alone does not keep enough loads in flight.
unsafe fn fold<T: Element>(
    input: Lane<T>,
    range: Range<usize>,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> T {
    const WIDTH: usize = 16;
    let half = range.len() / (2 * WIDTH) * WIDTH;
    let mut partials = [identity; WIDTH];
    // SAFETY: every index is in `range`.
    unsafe {
        with_known_strides!(input => for first in (0..half / WIDTH).map(|n| range.start + n * WIDTH) {
            let pair = |k| combine(*input.at(first + k), *input.at(first + half + k));
            partials = array::from_fn(|k| combine(partials[k], pair(k)));
        });
        let rest = (range.start + 2 * half..range.end).map(|i| *input.at(i));
        partials.into_iter().chain(rest).fold(identity, combine)
    }
}

/// A chained scan, which reads memory once: a thread sums a chunk, hands the carry on, and scans
/// the chunk while it is still in cache. Chunks are taken in order, not as rayon deals them, so the
/// carry that a thread waits for is always in the hands of one that runs.
pub(super) unsafe fn scan<T: Element>(
    input: Lane<T>,
    output: Lane<T>,
    initial: T,
    kind: Scan,
) -> T {
    let chunks = input.len.div_ceil(CHUNK);
    let carries: Vec<OnceLock<T>> = (0..=chunks).map(|_| OnceLock::new()).collect();
    carries[0].get_or_init(|| initial);
    let next = AtomicUsize::new(0);
    // Threads take turns, so this is where a thread's next chunk is likely to be.
    let ahead = CHUNK * rayon::current_num_threads();
    for_chunks(input.len, &|_| {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let range = chunk(index, input.len);
        // SAFETY: the chunk lies inside the lane, and no other thread takes it.
        let sum = unsafe { fold(input, range.clone(), T::ZERO, T::plus) };
        let carry = wait_briefly(&carries[index]);
        carries[index + 1].get_or_init(|| carry.plus(sum));
        // SAFETY: as above.
        unsafe {
            with_known_strides!(input, output => scan_chunk((input, output), range, carry, kind, ahead));
        }
    });
    *carries[chunks].wait()
}

/// Spins for about as long as a chunk takes before it lets the thread sleep.
fn wait_briefly<T: Copy>(carry: &OnceLock<T>) -> T {
    (0..1000).take_while(|_| carry.get().is_none()).for_each(|_| std::hint::spin_loop());
    *carry.wait()
}

/// Scans `range` of the lane. Meanwhile it asks for the input `ahead` elements on, so that reading
/// the next chunk overlaps with writing this one.
#[inline(always)]
unsafe fn scan_chunk<T: Element>(
    (input, output): (Lane<T>, Lane<T>),
    range: Range<usize>,
    carry: T,
    kind: Scan,
    ahead: usize,
) {
    let (width, in_place) = (Pack::<T>::LEN, input.at(0) == output.at(0));
    let stream =
        Stream::new(output.at(range.start), output.len).filter(|_| output.stride == 1 && !in_place);
    let mut carries = Pack::from_fn(|_| carry);
    let mut scan_pack = |values: Pack<T>| {
        let sums = values.scanned();
        let results = carries.plus(if kind == Scan::Inclusive { sums } else { sums.shifted(1) });
        carries = carries.plus(Pack::from_fn(|_| sums.lane(width - 1)));
        results
    };
    // A step is a cache line, which is asked for once.
    const PACKS: usize = 4;
    let (line, lines) = (PACKS * width, range.len() / (PACKS * width));
    // SAFETY: every index is in `range`, and is read before it is written.
    unsafe {
        for first in (0..lines).map(|n| range.start + n * line) {
            prefetch(input.at(first + ahead));
            for first in (0..PACKS).map(|n| first + n * width) {
                let results = scan_pack(Pack::from_fn(|k| *input.at(first + k)));
                match &stream {
                    Some(stream) => stream.write(output.at(first), results),
                    None => (0..width).for_each(|k| *output.at(first + k) = results.lane(k)),
                }
            }
        }
        for first in (range.start + lines * line..range.end).step_by(width) {
            let count = width.min(range.end - first);
            let results =
                scan_pack(Pack::from_fn(
                    |k| if k < count { *input.at(first + k) } else { T::ZERO },
                ));
            (0..count).for_each(|k| *output.at(first + k) = results.lane(k));
        }
    }
}

pub(super) unsafe fn adjacent_difference<T: Element>(input: Lane<T>, output: Lane<T>) {
    // SAFETY: chunks lie inside the lanes, and each output belongs to one of them.
    for_chunks(input.len, &|range| unsafe {
        if range.start == 0 {
            *output.at(0) = *input.at(0);
        }
        with_known_strides!(input, output => for i in range.start.max(1)..range.end {
            *output.at(i) = (*input.at(i)).minus(*input.at(i - 1));
        });
    });
}

pub(super) unsafe fn iota<T: Element>(output: Lane<T>, first: T) {
    // SAFETY: chunks lie inside the lane, and each output belongs to one of them.
    for_chunks(output.len, &|range| unsafe {
        with_known_strides!(output => for i in range {
            *output.at(i) = first.plus(T::from_index(i));
        });
    });
}
