//! Chosen entries of vectors, on their way to and from the host.

use super::{Backend, Real, Vector};
use crate::Result;

/// A list of indices into vectors of one length. An index may recur.
pub(crate) struct Picks<T, B> {
    len: usize,
    indices: Vec<u32>,
    #[cfg(feature = "cuda")]
    on_card: Option<card::Picks<T, B>>,
    _vectors: std::marker::PhantomData<Vector<T, B>>,
}

impl<T: Real, B: Backend> Picks<T, B> {
    /// The entries at `indices` of vectors of `len` entries.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn new(backend: &B, len: usize, indices: &[u32]) -> Result<Self> {
        assert!(indices.iter().all(|&index| (index as usize) < len));
        Ok(Self {
            len,
            indices: indices.to_vec(),
            #[cfg(feature = "cuda")]
            on_card: (!B::ON_HOST && !indices.is_empty())
                .then(|| card::Picks::new(backend, indices))
                .transpose()?,
            _vectors: Default::default(),
        })
    }

    /// The value of each.
    pub fn read(&self, vector: &Vector<T, B>) -> Result<Vec<T>> {
        vector.expect_extents([self.len])?;
        #[cfg(feature = "cuda")]
        if let Some(on_card) = &self.on_card {
            // SAFETY: the indices lie in the vector.
            return unsafe { on_card.read(vector) };
        }
        // SAFETY: the index lies in the vector, which is on the host.
        let value = |&index: &u32| unsafe { *vector.address().at(index as usize) };
        Ok(self.indices.iter().map(value).collect())
    }

    /// Adds one of `values` to each, or with none, zeroes them.
    ///
    /// # Safety
    ///
    /// Nothing else may use those entries meanwhile, as holds if the caller could borrow `vector` mutably.
    pub unsafe fn update(&self, values: Option<&[T]>, vector: &Vector<T, B>) -> Result<()> {
        vector.expect_extents([self.len])?;
        #[cfg(feature = "cuda")]
        if let Some(on_card) = &self.on_card {
            // SAFETY: the indices lie in the vector, and the caller may write there.
            return unsafe { on_card.update(values, vector) };
        }
        for (place, &index) in self.indices.iter().enumerate() {
            // SAFETY: the index lies in the vector, which is on the host, and the caller may write there.
            let entry = unsafe { &mut *vector.address().at(index as usize) };
            *entry = values.map_or(T::ZERO, |values| *entry + values[place]);
        }
        Ok(())
    }
}

/// Launches the kernels of `kernels/picks.cu`.
#[cfg(feature = "cuda")]
mod card {
    use std::sync::{Mutex, PoisonError};

    use crate::Result;
    use crate::device::cuda::Launch;
    use crate::device::{Backend, Real, Vector, ViewRef};

    const THREADS: usize = 256;

    fn source<T: Real>() -> String {
        format!("using T = {};\n{}", T::CUDA_NAME, include_str!("../../kernels/picks.cu"))
    }

    /// The host adds up what goes to the same index, so the card needs no atomics.
    pub struct Picks<T, B> {
        distinct: Vector<u32, B>,
        /// Where each index stands among those.
        places: Vec<usize>,
        packed: Mutex<Vector<T, B>>,
    }

    impl<T: Real, B: Backend> Picks<T, B> {
        pub fn new(backend: &B, indices: &[u32]) -> Result<Self> {
            let mut distinct = indices.to_vec();
            distinct.sort_unstable();
            distinct.dedup();
            let place = |index| distinct.partition_point(|other| other < index);
            let (places, len) = (indices.iter().map(place).collect(), [distinct.len()]);
            let packed = Mutex::new(Vector::zeros(backend, "picked values", len)?);
            Ok(Self {
                distinct: Vector::from_vec(backend, "picks", len, distinct)?,
                places,
                packed,
            })
        }

        /// # Safety
        /// The indices lie in `vector`.
        pub unsafe fn read(&self, vector: &Vector<T, B>) -> Result<Vec<T>> {
            let packed = self.packed.lock().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: as the caller promises.
            unsafe { self.launch("read_picks", &packed, vector) }?;
            let values = packed.to_vec()?;
            Ok(self.places.iter().map(|&place| values[place]).collect())
        }

        /// # Safety
        /// The indices lie in `vector`, and the caller may write there.
        pub unsafe fn update(&self, values: Option<&[T]>, vector: &Vector<T, B>) -> Result<()> {
            let mut packed = self.packed.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(values) = values {
                let mut sums = vec![T::ZERO; packed.len()];
                self.places.iter().zip(values).for_each(|(&place, &value)| sums[place] += value);
                packed.copy_from(&ViewRef::from_slice("picked values", [sums.len()], &sums)?)?;
            }
            // SAFETY: as the caller promises.
            unsafe {
                self.launch(
                    if values.is_some() { "add_picks" } else { "clear_picks" },
                    &packed,
                    vector,
                )
            }
        }

        unsafe fn launch(
            &self,
            name: &str,
            packed: &Vector<T, B>,
            vector: &Vector<T, B>,
        ) -> Result<()> {
            let (cuda, len) = (vector.backend().cuda().expect("it is on a card"), packed.len());
            let (kernel, launch) =
                (cuda.kernel(&source::<T>(), name)?, Launch::new(len.div_ceil(THREADS), THREADS));
            // SAFETY: these are the arguments of all three kernels, and the buffer is locked.
            unsafe { kernel.launch(launch, &[&len, &self.distinct, packed, vector]) }
        }
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn kernels_compile() {
        crate::device::cuda::assert_compiles(&source::<f32>());
        crate::device::cuda::assert_compiles(&source::<f64>());
    }
}
