// What the array kernels share. The host defines the element type `T` and the block size THREADS.

constexpr int WARPS = THREADS / 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

// Integers wrap around as they do on the host, which C++ promises only for unsigned ones.
template <class V> __device__ unsigned long long wrapping(V value) { return value; }
__device__ float wrapping(float value) { return value; }
__device__ double wrapping(double value) { return value; }

struct Sum {
    template <class V> static __device__ V apply(V a, V b) { return wrapping(a) + wrapping(b); }
};
struct Product {
    template <class V> static __device__ V apply(V a, V b) { return wrapping(a) * wrapping(b); }
};
struct Min {
    template <class V> static __device__ V apply(V a, V b) { return b < a || a != a ? b : a; }
};
struct Max {
    template <class V> static __device__ V apply(V a, V b) { return b > a || a != a ? b : a; }
};

// The elements of a view of rank 1.
struct Lane {
    T* start;
    size_t stride, len;

    __device__ T& operator[](size_t i) const { return start[i * stride]; }
};

// Calls `step` on each of 0..len, shared out over the grid. A thread's UNROLL steps in a whole tile
// have no branch between them, so their loads are in flight together.
template <int UNROLL, class Step> __device__ __forceinline__ void for_each(size_t len, Step step) {
    constexpr size_t TILE = THREADS * UNROLL;
    for (size_t first = blockIdx.x * TILE; first < len; first += gridDim.x * TILE) {
        if (first + TILE <= len) {
#pragma unroll
            for (int k = 0; k < UNROLL; k++) step(first + threadIdx.x + k * THREADS);
        } else {
            for (size_t i = first + threadIdx.x; i < len; i += THREADS) step(i);
        }
    }
}

// Combines one value from each thread of the block, in a fixed order, and gives all the result.
template <class Combine, class V> __device__ V block_reduce(V value) {
    __shared__ V of_warp[WARPS];
    for (int distance = 16; distance > 0; distance /= 2)
        value = Combine::apply(value, V(__shfl_down_sync(WHOLE_WARP, value, distance)));
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < WARPS; warp++) value = Combine::apply(value, of_warp[warp]);
    return value;
}

// Combines one value from each thread of the grid, in a fixed order. `cells` holds the result, a
// count of finished blocks that is zero before and after, and each block's share.
template <class Combine, class V> __device__ void grid_reduce(V value, V identity, double* cells) {
    __shared__ bool finishes_last;
    V* shares = reinterpret_cast<V*>(cells + 2);
    value = block_reduce<Combine>(value);
    if (threadIdx.x == 0) {
        shares[blockIdx.x] = value;
        __threadfence();
        unsigned* finished = reinterpret_cast<unsigned*>(cells + 1);
        finishes_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    if (!finishes_last) return;
    value = identity;
#pragma unroll 4
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
        value = Combine::apply(value, __ldcg(shares + block));
    value = block_reduce<Combine>(value);
    if (threadIdx.x == 0) *reinterpret_cast<V*>(cells) = value;
}
