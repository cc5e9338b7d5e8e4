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

// `out = keep_src * src + keep_out * out + gain * scale * (rhs - A src)` below `free_end`, taken as
// a start that does not depend on the product, plus a weight times each cell's share of it.
struct Relaxation {
    // Null if there is no update. `scale` is null if it is all ones.
    const T *rhs, *scale;
    T keep_src, keep_out, gain;
    unsigned free_end;

    __device__ T weight(size_t i) const { return scale ? gain * __ldg(scale + i) : gain; }

    __device__ T start(size_t i, T weight, const T* src, const T* out) const {
        const T kept = (keep_src == 0 ? 0 : keep_src * src[i]) + (keep_out == 0 ? 0 : keep_out * out[i]);
        return kept + weight * __ldg(rhs + i);
    }
};
