// One loop nest over two layouts of equal extents, from the fastest loop to the slowest.
struct Walk {
    size_t len, rank, extents[7], target_strides[7], source_strides[7];

    // Calls `step` with the target's and the source's offset of each element.
    template <class Step> __device__ __forceinline__ void for_each(Step step) const {
        if (rank <= 1) {
            ::for_each<UNROLL>(len, [&](size_t i) {
                step(i * target_strides[0], i * source_strides[0]);
            });
            return;
        }
        ::for_each<1>(len, [&](size_t i) {
            size_t target = 0, source = 0;
#pragma unroll
            for (int d = 0; d < 7; d++) {
                if (d == rank) break;
                target += i % extents[d] * target_strides[d];
                source += i % extents[d] * source_strides[d];
                i /= extents[d];
            }
            step(target, source);
        });
    }
};
