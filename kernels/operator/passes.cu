// The passes over whole vectors that come before and after the cell kernels.

// Sets the `len` unknowns from `first` on to what the cells will add their shares of a relaxation to.
extern "C" __global__ void start_relaxation(size_t first, size_t len, Relaxation relaxation,
                                            const T* __restrict__ src, T* __restrict__ out) {
    const size_t tile = first + blockIdx.x * size_t(THREADS * UNROLL) + threadIdx.x;
    T starts[UNROLL];
#pragma unroll
    for (int k = 0; k < UNROLL; k++) {
        starts[k] = relaxation.of(min(tile + k * THREADS, first + len - 1), 0, src, out, relaxation.free_end);
    }
#pragma unroll
    for (int k = 0; k < UNROLL; k++) {
        if (tile + k * THREADS < first + len) out[tile + k * THREADS] = starts[k];
    }
}

// Adds the target's copies to its vector.
extern "C" __global__ void add_copies(Target target) {
    const size_t i = blockIdx.x * size_t(THREADS) + threadIdx.x;
    if (i >= target.copy_stride) return;
    T sum = target.vector[i];
    for (int copy = 0; copy < COPIES; copy++) sum += target.copies[copy * target.copy_stride + i];
    target.vector[i] = sum;
}
