// The numbers that a kernel reads for each cell, as operator/kind.rs lays them out.

// A gradient, or a direction in space.
using Vector = Line<DIMENSION>;

struct Factors {
    Span span;
    const T* all;

    INLINE const T* of(int cell) const {
        // Knowing this, the compiler reads several factors at once.
        constexpr int BYTES = LANES == 1 ? FACTORS * sizeof(T) : sizeof(T);
        constexpr int ALIGNMENT = BYTES % 16 == 0 ? 16 : BYTES % 8 == 0 ? 8 : 4;
        return static_cast<const T*>(__builtin_assume_aligned(span.entries(cell, all, FACTORS), ALIGNMENT));
    }

    // One factor of the cell that `track` is in.
    template <int AXIS> INLINE T operator()(Track<AXIS> track, int index) const {
        return of(track.cell)[index * LANES];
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
