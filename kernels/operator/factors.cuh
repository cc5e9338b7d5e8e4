// The numbers that a kernel reads for each cell, as operator/kind.rs lays them out.

// A gradient, or a direction in space.
using Vector = Line<DIMENSION>;

struct Factors {
    const T* start;

    INLINE Factors(Cell cell, const T* all) {
        // Knowing this, the compiler reads several factors at once.
        constexpr int BYTES = LANES == 1 ? FACTORS * sizeof(T) : sizeof(T);
        constexpr int ALIGNMENT = BYTES % 16 == 0 ? 16 : BYTES % 8 == 0 ? 8 : 4;
        start = static_cast<const T*>(__builtin_assume_aligned(cell.entries(all, FACTORS), ALIGNMENT));
    }

    INLINE T operator[](int index) const { return start[index * LANES]; }

    // One of the arrays from `offset` on that have an entry per point. It is read only once.
    template <int AXIS> INLINE T at_point(int offset, int array, Track<AXIS> track, int i) const {
        const T* entry = start + (offset + array * power(Q, DIMENSION) + track.number(i, Q)) * LANES;
        return AXIS == LAST ? __ldcs(entry) : *entry;
    }

    // Sends for them, so that they arrive while the team gathers and interpolates.
    INLINE void prefetch() const {
        constexpr int STEP = 128 / sizeof(T);
        if constexpr (!ALONE && PREFETCH) {
            for (int index = rank_in_team() * STEP; index < FACTORS + STEP - 1; index += TEAM * STEP) {
                if (PREFETCH == 1) asm volatile("prefetch.global.L2 [%0];" ::"l"(start + min(index, FACTORS - 1)));
                else asm volatile("prefetch.global.L1 [%0];" ::"l"(start + min(index, FACTORS - 1)));
            }
        }
    }
};
