//! A vector in space at each of a batch of points, in SIMD registers.
//!
//! All that touches them must be `#[inline(always)]` inside `dispatch!`, or it runs many times slower.

use std::ops::{Add, Mul};

use fearless_simd::{Simd, f64x8, prelude::*};
use nalgebra::Vector3;

use super::batch::{Batch, WIDTH};

/// The three components.
#[derive(Clone, Copy)]
pub(crate) struct Triple<S: Simd>(pub [f64x8<S>; 3]);

impl<S: Simd> Triple<S> {
    /// `vector` in every lane.
    #[inline(always)]
    pub fn splat(simd: S, vector: Vector3<f64>) -> Self {
        let [x, y, z] = vector.into();
        Self([f64x8::splat(simd, x), f64x8::splat(simd, y), f64x8::splat(simd, z)])
    }

    #[inline(always)]
    pub fn load(simd: S, [x, y, z]: &[Batch; 3]) -> Self {
        Self([x.0.simd_into(simd), y.0.simd_into(simd), z.0.simd_into(simd)])
    }

    #[inline(always)]
    pub fn store(self) -> [Batch; 3] {
        let [x, y, z] = self.0;
        [Batch(x.into()), Batch(y.into()), Batch(z.into())]
    }

    #[inline(always)]
    pub fn dot(self, Self([x, y, z]): Self) -> f64x8<S> {
        self.0[0] * x + self.0[1] * y + self.0[2] * z
    }

    #[inline(always)]
    pub fn cross(self, Self([x, y, z]): Self) -> Self {
        let [a, b, c] = self.0;
        Self([b * z - c * y, c * x - a * z, a * y - b * x])
    }
}

impl<S: Simd> Add for Triple<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, Self([x, y, z]): Self) -> Self {
        Self([self.0[0] + x, self.0[1] + y, self.0[2] + z])
    }
}

impl<S: Simd> Mul<f64x8<S>> for Triple<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64x8<S>) -> Self {
        Self([self.0[0] * factor, self.0[1] * factor, self.0[2] * factor])
    }
}

/// That `batch` of `values`, with zeros past their end.
#[inline(always)]
pub(crate) fn batch_of<S: Simd>(simd: S, values: &[f64], batch: usize) -> f64x8<S> {
    let values = &values[batch * WIDTH..];
    match values.first_chunk::<WIDTH>() {
        Some(&whole) => whole.simd_into(simd),
        None => f64x8::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(0.0)),
    }
}

/// The vector at `point`, among those that [`Triple::store`] has left in `batch`.
#[inline(always)]
pub(crate) fn vector_at(batch: &[Batch; 3], point: usize) -> Vector3<f64> {
    Vector3::from_fn(|component, _| batch[component].0[point % WIDTH])
}
