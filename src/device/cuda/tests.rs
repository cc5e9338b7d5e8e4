use rayon::prelude::*;

use super::arrays::Program;
use super::{Cuda, Launch, assert_compiles, nvrtc};
use crate::Error;
use crate::device::{Combine, Element, Vector, convert};

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile() {
    fn sources<T: Element>(combinations: &[Combine]) -> Vec<String> {
        let combining =
            combinations.iter().flat_map(|&c| [Program::Reduce(c), Program::Scatter(c)]);
        combining.chain([Program::Copy, Program::Scan]).map(Program::source::<T>).collect()
    }
    let all = [Combine::Sum, Combine::Product, Combine::Min, Combine::Max];
    let wide = [sources::<f32>, sources::<f64>, sources::<u32>, sources::<i64>].map(|of| of(&all));
    let rest = [
        sources::<i8>,
        sources::<u8>,
        sources::<i16>,
        sources::<u16>,
        sources::<i32>,
        sources::<u64>,
    ];
    let rest = rest.map(|of| of(&[Combine::Sum]));
    [wide.concat(), rest.concat()].concat().par_iter().for_each(|source| assert_compiles(source));
}

#[test]
#[ignore = "needs NVRTC"]
fn kernels_compile_or_give_the_compilers_message() {
    let error = nvrtc::compile("__global__ void f() { missing(); }", 90).unwrap_err();
    assert!(error.to_string().contains("\"missing\" is undefined"), "{error}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_gets_all_the_shared_memory() {
    const REVERSE: &str = r#"
        extern "C" __global__ void reverse(unsigned* values, size_t len) {
            extern __shared__ unsigned staged[];
            for (size_t i = threadIdx.x; i < len; i += blockDim.x) staged[i] = values[i];
            __syncthreads();
            for (size_t i = threadIdx.x; i < len; i += blockDim.x) values[i] = staged[len - 1 - i];
        }"#;
    let cuda = Cuda::new().unwrap();
    let shared_bytes = cuda.limits().shared_bytes_per_block;
    let len = shared_bytes / 4;
    let values = Vector::from_vec(&cuda, "values", [len], (0..len as u32).collect()).unwrap();
    let (kernel, launch) = (cuda.kernel(REVERSE, "reverse").unwrap(), Launch::new(1, 128));
    // SAFETY: the kernel stays within `len` elements.
    unsafe { kernel.launch(Launch { shared_bytes, ..launch }, &[&values, &len]) }.unwrap();
    assert!(values.to_vec().unwrap().into_iter().eq((0..len as u32).rev()));
}

#[test]
#[ignore = "needs a GPU"]
fn graphs_replay_while_other_threads_use_the_card() {
    (1..32).into_par_iter().for_each(|first| {
        let cuda = Cuda::new().unwrap();
        let mut x = Vector::from_vec(&cuda, "x", [1], vec![f64::from(first)]).unwrap();
        let mut y = Vector::<f64, _>::zeros(&cuda, "y", [1]).unwrap();
        let double = || {
            y.fill(0.0)?;
            convert(2.0, &x, &mut y)?;
            x.copy_from(&y)
        };
        let mut graph = cuda.capture(double).unwrap();
        assert_eq!(x.get(0).unwrap(), f64::from(first));
        for _ in 0..3 {
            // SAFETY: `x` and `y` are alive and not borrowed.
            unsafe { graph.replay() }.unwrap();
        }
        assert_eq!(x.get(0).unwrap(), f64::from(8 * first));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_card_stays_usable_after_a_refusal() {
    let cuda = Cuda::new().unwrap();
    let too_long = cuda.free_memory().unwrap();
    assert!(matches!(Vector::<f64, _>::zeros(&cuda, "x", [too_long]), Err(Error::TooLarge(_))));
    let x = Vector::from_vec(&cuda, "x", [1], vec![5]).unwrap();
    assert!(cuda.capture(|| x.get(0).map(drop)).is_err());
    assert!(cuda.kernel("", "absent").is_err());
    assert_eq!(x.get(0).unwrap(), 5);
}
