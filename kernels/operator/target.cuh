// Where the results of cells go, and the smoother's update that can be made on the way.
// The structs mirror those of operator/cuda/summation.rs.

struct Target {
    // Unknowns below `private_end` belong to one cell, which simply stores its result here.
    T* vector;
    // The others are added atomically to one of COPIES vectors, all the same if the stride is zero.
    T* copies;
    size_t copy_stride;
    unsigned private_end;
};

// The update `out = keep_src * src + keep_out * out + gain * scale * (rhs - A src)` below `free_end`.
struct Relaxation {
    // Null if there is no update. `scale` is null if it is all ones.
    const T *rhs, *scale;
    T keep_src, keep_out, gain;
    unsigned free_end;

    // The update of unknown `i`, given a share of its `product`. From `whole_end` on, only the term
    // in that share counts: the others are in `out` already.
    __device__ T of(unsigned i, T product, const T* src, const T* out, unsigned whole_end) const {
        // Each load has a condition of its own and no branch, so that all are in flight together.
        const T old_src = i < (keep_src == 0 ? 0 : whole_end) ? src[i] : 0;
        const T old_out = i < (keep_out == 0 ? 0 : whole_end) ? out[i] : 0;
        const T factor = i < (scale ? free_end : 0) ? __ldg(scale + i) : 1;
        const T load = i < whole_end ? __ldg(rhs + i) : 0;
        return keep_src * old_src + keep_out * old_out + gain * factor * (load - product);
    }
};
