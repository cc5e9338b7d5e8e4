// The numbers that a kernel reads for each cell, as operator/kind.rs lays them out.

// A gradient, or a direction in space.
using Vector = Line<DIMENSION>;

// The power of a cell's size that its factor `k` goes with. A shape is scaled to a size near 1.
INLINE int size_exponent(int k) {
    if (k >= MASS_OFFSET) return DIMENSION;
    if (k >= DIFFUSION_OFFSET) return DIMENSION - 2;
    return __popc(k / DIMENSION + 1) - 1;
}

// Where a cell lies in the ancestor whose factors it takes, as in operator/cuda/lineage.rs.
struct alignas(8) Lineage {
    unsigned ancestor;
    signed char centre[3];
    unsigned char half_size;

    // The cell's own factors. Its shape is the ancestor's, about another centre.
    INLINE Line<FACTORS> factors(const T* all) const {
        constexpr T UNIT = T(1) / ANCESTOR_SIZE;
        const T* inherited = entries(ancestor, all, FACTORS);
        Line<FACTORS> own;
        UNROLLED(k, FACTORS) own[k] = inherited[k * LANES];
        UNROLLED(axis, DIMENSION) UNROLLED(k, DIFFUSION_OFFSET) {
            const bool has_axis = (k / DIMENSION + 1) >> axis & 1;
            if (!has_axis) own[k] += centre[axis] * UNIT * own[k + (DIMENSION << axis)];
        }
        const T size = half_size * (2 * UNIT), powers[] = {1 / size, 1, size, size * size, size * size * size};
        UNROLLED(k, FACTORS) own[k] *= powers[1 + size_exponent(k)];
        return own;
    }
};

struct Factors {
    Span span;
    const T* all;
    Line<INHERITS ? FACTORS : 1> own;

    INLINE Factors(Span span, const Lineage* lineages, const T* all) : span(span), all(all) {
#if INHERITS
        own = Lineage(lineages[span.place(threadIdx.x)]).factors(all);
#endif
    }

    INLINE const T* of(int cell) const {
        // Knowing this, the compiler reads several factors at once.
        constexpr int BYTES = LANES == 1 ? FACTORS * sizeof(T) : sizeof(T);
        constexpr int ALIGNMENT = BYTES % 16 == 0 ? 16 : BYTES % 8 == 0 ? 8 : 4;
        return static_cast<const T*>(__builtin_assume_aligned(entries(span.place(cell), all, FACTORS), ALIGNMENT));
    }

    // One factor of the cell that `track` is in.
    template <int AXIS> INLINE T operator()(Track<AXIS> track, int index) const {
        return INHERITS ? own[index] : of(track.cell)[index * LANES];
    }

    // From one of the arrays from `offset` on that have an entry per point, and are read only once.
    template <int AXIS> INLINE T at_point(int offset, int array, Track<AXIS> track, int i) const {
        const T* entry = of(track.cell) + (offset + array * power(Q, DIMENSION) + track.number(i, Q)) * LANES;
        return AXIS == LAST ? __ldcs(entry) : *entry;
    }

    // Sends for the block's factors, so that they arrive while it gathers and interpolates.
    INLINE void prefetch() const {
        constexpr int CACHE_LINE = 128 / sizeof(T);
        if constexpr (!ALONE && FACTORS > DIMENSION + 1) {
            const int last = (span.place(CELLS) - span.place(0)) * FACTORS;
#pragma unroll 1
            for (int index = threadIdx.x * CACHE_LINE; index <= last; index += TEAM * CELLS * CACHE_LINE) {
                asm volatile("prefetch.global.L2 [%0];" ::"l"(of(0) + index));
            }
        }
    }
};
