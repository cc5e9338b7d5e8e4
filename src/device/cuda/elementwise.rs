//! The CUDA half of [`elementwise!`](crate::device::elementwise).

use bytemuck::cast;

use super::arrays::{COMMON, prelude};
use super::{Argument, Cuda};
use crate::Result;
use crate::device::{Backend, Real, Scalar, Sum};

/// The text of one elementwise function. Whatever it lacks is an empty string.
pub(crate) struct Elementwise {
    pub name: &'static str,
    /// The name of the second precision.
    pub second: &'static str,
    pub scalars: &'static [&'static str],
    /// Each vector's name, with its precision if that is the second.
    pub inputs: &'static [(&'static str, &'static str)],
    pub inouts: &'static [(&'static str, &'static str)],
    pub sum: &'static str,
    pub body: &'static str,
}

impl Elementwise {
    /// The kernel for the precision `T` and the second precision `S`.
    pub fn source<T: Real, S: Real>(&self) -> String {
        let Self { name, sum, body, .. } = self;
        let stored = |precision: &str| if precision.is_empty() { "T" } else { S::CUDA_NAME };
        let real = if self.second.is_empty() { "T" } else { "double" };
        let [mut parameters, mut start, mut loads, mut stores, mut end] =
            [const { String::new() }; 5];
        for scalar in self.scalars {
            parameters += &format!(", Scalar {scalar}_");
            start += &format!("const {real} {scalar} = {scalar}_.get();\n");
        }
        for (input, precision) in self.inputs {
            parameters += &format!(", const {}* __restrict__ {input}_", stored(precision));
            loads += &format!("const {real} {input} = {input}_[Index];\n");
        }
        for (inout, precision) in self.inouts {
            parameters += &format!(", {}* __restrict__ {inout}_", stored(precision));
            loads += &format!("{real} {inout} = {inout}_[Index];\n");
            stores += &format!("{inout}_[Index] = {inout};\n");
        }
        if !sum.is_empty() {
            parameters += ", double* Cells";
            start += "double Total = 0;\n";
            loads += &format!("{real} {sum};\n");
            stores += &format!("Total += {sum};\n");
            end += "grid_reduce<Sum>(Total, 0.0, Cells);\n";
        }
        // The kernel's own names have capitals, so that none of Rust's can clash with them.
        format!(
            "{}{COMMON}{}\
             extern \"C\" __global__ void elementwise_{name}(size_t Len{parameters}) {{\n{start}\
             for_each<UNROLL>(Len, [&](size_t Index) {{\n{loads}{body}\n{stores}}});\n{end}}}\n",
            prelude::<T>(),
            include_str!("../../../kernels/elementwise.cuh"),
        )
    }

    /// # Safety
    ///
    /// The arguments must be those that `self` names. `vectors` holds the addresses of the inputs
    /// and then the in-outs, which have `len` elements of their precision on the card.
    pub unsafe fn launch<T: Real, S: Real, B: Backend>(
        &self,
        cuda: &Cuda,
        len: usize,
        scalars: &[Scalar<B>],
        vectors: &[usize],
        sum: Option<&mut Sum<B>>,
    ) -> Result<()> {
        let kernel = cuda.kernel(&self.source::<T, S>(), &format!("elementwise_{}", self.name))?;
        let address = |sum: &Sum<B>| sum.cells.as_ptr().addr();
        let as_in_kernel = |scalar: &Scalar<B>| match *scalar {
            Scalar::Value(value) => [cast(value), 0, 0],
            Scalar::Quotient(dividend, divisor) => [0, address(dividend), address(divisor)],
        };
        let scalars: Vec<[usize; 3]> = scalars.iter().map(as_in_kernel).collect();
        let cells = sum.as_deref().map(address);
        let mut arguments: Vec<&dyn Argument> = vec![&len];
        arguments.extend(scalars.iter().map(|scalar| scalar as &dyn Argument));
        arguments.extend(vectors.iter().chain(&cells).map(|address| address as &dyn Argument));
        let launch = match cells {
            Some(_) => cuda.reduction_launch::<T>(len),
            None => Cuda::map_launch::<T>(len),
        };
        // SAFETY: as the caller promises, and a sum has cells for every block.
        unsafe { kernel.launch(launch, &arguments) }
    }
}
