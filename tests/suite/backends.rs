//! One test body for both backends. The library's unit tests include this file too.

/// Makes the tests `NAME::cpu` and `NAME::cuda` from each `fn NAME(backend) { .. }`, in which
/// `backend` is a `&B`. `fn NAME(backend: Trait)` asks more of `B`.
///
/// The CUDA twin never passes without a card: it is listed as ignored, with the reason, and when
/// asked for with `--include-ignored`, it runs or fails.
macro_rules! on_both_backends {
    ($($(#[$attribute:meta])* fn $name:ident($backend:ident $(: $bound:path)?) $body:block)*) => {$(
        $(#[$attribute])*
        fn $name<B: $crate::device::Backend $(+ $bound)?>($backend: &B) $body

        mod $name {
            #[test]
            fn cpu() {
                super::$name(&$crate::device::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU and `--features cuda`"]
            fn cuda() {
                #[cfg(feature = "cuda")]
                super::$name(&$crate::device::Cuda::new().unwrap());
                #[cfg(not(feature = "cuda"))]
                panic!("built without `--features cuda`");
            }
        }
    )*};
}

pub(crate) use on_both_backends;
