//! Views: layouts, parts, copies, mirrors and refusals.

use std::array;

use fem_solve::Error;
use fem_solve::device::{Backend, Cpu, Layout, OneBased, Vector, View, ViewMut, ViewRef};
use nalgebra::DMatrix;
use proptest::prelude::*;

use crate::on_both_backends;
use crate::seeded::for_all;

/// Every `step`th index from `start` on, in an array whose dimensions lie in memory in `order`.
#[derive(Clone, Debug)]
struct Part<const RANK: usize> {
    order: Vec<usize>,
    starts: [usize; RANK],
    steps: [usize; RANK],
}

impl<const RANK: usize> Part<RANK> {
    fn any() -> impl Strategy<Value = Self> {
        let order = Just((0..RANK).collect::<Vec<_>>()).prop_shuffle();
        let mostly = |usual: usize| prop_oneof![3 => Just(usual), 1 => usual..usual + 3];
        (order, array::from_fn(|_| mostly(0)), array::from_fn(|_| mostly(1)))
            .prop_map(|(order, starts, steps)| Self { order, starts, steps })
    }

    /// The layout of the array that holds a part of these extents.
    fn whole(&self, extents: [usize; RANK]) -> Layout<RANK> {
        let extents = array::from_fn(|d| self.starts[d] + self.steps[d] * extents[d]);
        let (mut strides, mut stride) = ([0; RANK], 1);
        for &d in &self.order {
            strides[d] = stride;
            stride *= extents[d];
        }
        Layout::strided(extents, strides)
    }

    /// Where each element of the part lies in the array's memory, in row-major order.
    fn offsets(&self, extents: [usize; RANK]) -> Vec<usize> {
        let strides = self.whole(extents).strides();
        (0..RANK).fold(vec![0], |offsets, d| {
            let along = (0..extents[d]).map(|i| (self.starts[d] + self.steps[d] * i) * strides[d]);
            offsets.iter().flat_map(|offset| along.clone().map(move |more| offset + more)).collect()
        })
    }

    /// An array that holds the part, and counts from `first` through its memory.
    fn array<B: Backend>(
        &self,
        backend: &B,
        extents: [usize; RANK],
        first: i32,
    ) -> View<i32, RANK, B> {
        let layout = self.whole(extents);
        let values = (first..).take(layout.extents().iter().product()).collect();
        View::from_vec(backend, "whole", layout, values).unwrap()
    }

    fn of<'a, B: Backend>(&self, whole: &'a mut View<i32, RANK, B>) -> ViewMut<'a, i32, RANK, B> {
        (0..RANK).fold(whole.view_mut(), |view, d| {
            view.slice(d, self.starts[d]..).unwrap().step_by(d, self.steps[d]).unwrap()
        })
    }
}

/// Copies and fills change just the elements of the target, whatever the two layouts.
fn check_copies<const RANK: usize>(target: &impl Backend, source: &impl Backend, largest: usize) {
    let extent = || prop_oneof![1 => Just(0), 10 * RANK as u32 => 1..=largest];
    let cases = (array::from_fn(|_| extent()), Part::<RANK>::any(), Part::<RANK>::any());
    for_all(24, cases, |(extents, to, from)| {
        let mut target = to.array(target, extents, i32::MIN);
        let mut source = from.array(source, extents, 0);
        let mut expected = target.to_vec().unwrap();

        to.of(&mut target).copy_from(&from.of(&mut source)).unwrap();
        for (to, from) in to.offsets(extents).into_iter().zip(from.offsets(extents)) {
            expected[to] = from as i32;
        }
        assert!(target.to_vec().unwrap() == expected);

        for value in [0, 7] {
            to.of(&mut target).fill(value).unwrap();
            to.offsets(extents).into_iter().for_each(|to| expected[to] = value);
            assert!(target.to_vec().unwrap() == expected);
        }
    });
}

fn check_all_ranks(target: &impl Backend, source: &impl Backend) {
    check_copies::<1>(target, source, 150_000);
    check_copies::<2>(target, source, 500);
    check_copies::<7>(target, source, 3);
}

fn table<B: Backend>(backend: &B) -> View<f32, 2, B> {
    View::from_vec(backend, "table", [2, 3], vec![11.0, 12.0, 13.0, 21.0, 22.0, 23.0]).unwrap()
}

fn message<T: std::fmt::Debug>(result: fem_solve::Result<T>) -> String {
    result.unwrap_err().to_string()
}

on_both_backends! {
    fn copies_cross_layouts_and_memory_spaces(backend) {
        check_all_ranks(backend, backend);
        check_all_ranks(backend, &Cpu);
        check_all_ranks(&Cpu, backend);
    }

    fn parts_by_index_share_the_memory(backend) {
        let mut table = table(backend);
        assert_eq!(table.view().select(0, 1).unwrap().to_vec().unwrap(), [21.0, 22.0, 23.0]);
        let mut column = table.view_mut().select(1, 2).unwrap();
        assert_eq!(column.to_vec().unwrap(), [13.0, 23.0]);
        column.set(1, -1.0).unwrap();
        assert_eq!(table.get([1, 2]).unwrap(), -1.0);
        assert_eq!(table.get(OneBased([2, 1])).unwrap(), 21.0);
    }

    fn mirrors_show_and_change_the_elements(backend) {
        let mut table = table(backend);
        let mut right = table.view_mut().slice(1, 1..).unwrap();
        assert_eq!(right.mirror().unwrap()[[1, 0]], 22.0);
        right.edit_on_host(|mut host| host[[0, 1]] += 0.5).unwrap();
        assert_eq!(table.into_vec().unwrap(), [11.0, 12.0, 13.5, 21.0, 22.0, 23.0]);
    }

    fn foreign_memory_can_be_viewed(backend) {
        let mut table = table(backend);
        let layout = Layout::column_major([3, 2]);
        // SAFETY: the layout covers the table, which is not used while the view lives.
        let mut transposed = unsafe { ViewMut::from_raw_mut(backend, "raw", layout, table.as_mut_ptr()) };
        transposed.set([2, 0], 0.0).unwrap();
        assert_eq!(table.get([0, 2]).unwrap(), 0.0);
    }

    fn refusals_name_the_view_and_the_dimension(backend) {
        let mut table = table(backend);
        let wide = View::zeros(backend, "wide", [2, 4]).unwrap();
        assert_eq!(message(table.copy_from(&wide)), "view `wide` has extent 4 in dimension 1, expected 3");
        assert!(message(table.get([0, 3])).starts_with("view `table`: index 3 is outside dimension 1"));
        assert!(message(table.set(OneBased([0, 1]), 0.0)).contains("index 0 is outside dimension 0"));
        assert!(message(table.view().slice(1, 2..4)).contains("2..4 is not in 0..3 of dimension 1"));
        assert!(message(table.view().select(2, 0)).contains("dimensions 0 to 1, not 2"));
        assert!(message(table.view().select(0, usize::MAX)).contains("of dimension 0"));
        assert!(message(table.view().step_by(0, 0)).contains("at least 1"));
        assert!(message(Vector::from_vec(backend, "short", [3], vec![1, 2])).contains("2 values"));
        assert!(message(Vector::<u8, _>::zeros(backend, "gaps", Layout::strided([2], [2]))).contains("gaps"));
        for extent in [1 << 28, 1 << 31, usize::MAX] {
            let huge = View::<f64, 2, _>::zeros(backend, "huge", [extent; 2]);
            assert!(matches!(huge, Err(Error::TooLarge(_))), "{huge:?}");
        }
    }
}

#[test]
fn the_cpu_copies_nothing_for_vectors_and_mirrors() {
    let data = vec![1u16, 2, 3];
    let start = data.as_ptr();
    let mut vector = Vector::from_vec(&Cpu, "vector", [3], data).unwrap();
    assert_eq!(vector.mirror().unwrap().as_ptr(), start);
    assert_eq!(vector.edit_on_host(|host| host.as_ptr()).unwrap(), start);
    let data = vector.into_vec().unwrap();
    assert_eq!(data.as_ptr(), start);
}

#[test]
#[should_panic(expected = "view `table`: index 2 is outside dimension 0")]
fn host_indexing_checks_each_dimension() {
    let _ = table(&Cpu)[[2, 0]];
}

#[test]
fn slices_convert_only_where_that_is_sound() {
    let mut data = [1, 2, 3, 4];
    let windows = Layout::strided([3, 2], [1, 1]);
    let overlapping = ViewRef::from_slice("windows", windows, &data).unwrap();
    assert_eq!(overlapping.to_vec().unwrap(), [1, 2, 2, 3, 3, 4]);
    assert_eq!(overlapping.into_slice(), None);
    assert!(message(ViewMut::from_mut_slice("windows", windows, &mut data)).contains("overlap"));
    assert!(message(ViewRef::from_slice("long", [5], &data)).contains("spans 5 values"));
    assert!(ViewRef::from_slice("far", Layout::strided([3], [1 << 63]), &data).is_err());

    let mut square = ViewMut::from_mut_slice("square", [2, 2], &mut data).unwrap();
    assert_eq!(square.view_mut().select(1, 0).unwrap().into_mut_slice(), None);
    assert_eq!(square.select(0, 1).unwrap().into_mut_slice().unwrap(), [3, 4]);
}

#[test]
fn matrices_convert_both_ways() {
    let mut matrix = DMatrix::zeros(4, 3);
    ViewMut::from(&mut matrix.rows_mut(1, 2)).copy_from(&table(&Cpu)).unwrap();
    assert_eq!(matrix.rows(1, 2), table(&Cpu).to_matrix());
    assert_eq!(ViewRef::from(&matrix)[[2, 0]], 21.0);
    assert_eq!(matrix.sum(), 102.0);
}
