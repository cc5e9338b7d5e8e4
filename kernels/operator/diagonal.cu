// The diagonal of the operator.

#if HANGING

// A hanging node's unknown reaches a whole face or edge, which no tensor product describes. So each
// entry comes from applying the cell to one unknown alone.
INLINE Nodes cell_diagonal(Factors factors, Masks masks, Workspace& space) {
    Nodes diagonal = {};
#pragma unroll 1
    for (int node = 0; node < power(N, DIMENSION); node++) {
        Nodes unit;
        for_lines<LAST, N>([&](Track<LAST> track) { UNROLLED(i, N) unit[track][i] = track.number(i, N) == node; });
        apply_constrained(factors, masks, unit, space);
        for_lines<LAST, N>([&](Track<LAST> track) {
            UNROLLED(i, N) if (track.number(i, N) == node) diagonal[track][i] = unit[track][i];
        });
    }
    return diagonal;
}

#else

// Sums against the products of two shape functions, of which this many are differentiated.
struct Squares {
    int slopes;

    INLINE Line<N> operator*(const Line<Q>& line) const {
        return slopes == 0 ? SQUARES_0 * line : slopes == 1 ? SQUARES_1 * line : SQUARES_2 * line;
    }
};

// The step is a matrix on components 0, the value, and 1 to DIMENSION, the slopes. Stepping a unit
// component gives a column of it, and each entry is summed against the shape functions that it pairs.
INLINE Nodes cell_diagonal(Factors factors, Masks, Workspace& space) {
    constexpr int FIRST = HAS_VALUE ? 0 : 1, COUNT = (HAS_GRADIENT ? DIMENSION + 1 : 1) - FIRST;
    const Lattice entries = space[0];
    Nodes diagonal = {};
#pragma unroll 1
    for (int pair = 0; pair < COUNT * COUNT; pair++) {
        const int row = FIRST + pair % COUNT, column = FIRST + pair / COUNT;
        const auto squares = [&](int axis) { return Squares{(row == axis + 1) + (column == axis + 1)}; };
        for_lines<LAST>([&](Track<LAST> track) {
            const Step step(factors, track);
            Jet unit = {T(column == 0)};
            UNROLLED(axis, DIMENSION) unit.slopes[axis] = column == axis + 1;
            UNROLLED(i, Q) {
                const Jet stepped = step(i, unit);
                T entry = stepped.value;
                UNROLLED(axis, DIMENSION) if (row == axis + 1) entry = stepped.slopes[axis];
                entries.at(track, i) = entry;
            }
        });
        sync_team();
        for_lines<0>([&](Track<0> track) { entries.write(track, squares(0) * entries.read<Q>(track)); });
        Nodes term;
        collect(squares(1), squares(LAST), entries, term);
        for_lines<LAST, N>([&](Track<LAST> track) { diagonal[track] = diagonal[track] + term[track]; });
    }
    return diagonal;
}

#endif

// Adds the diagonals of the cells in `span` to the target.
KERNEL diagonal(Span span, const unsigned* __restrict__ indices, const unsigned* __restrict__ masks,
                const Lineage* __restrict__ lineages, const T* __restrict__ factors, Target target) {
    Workspace space;
    Nodes nodes = cell_diagonal({span, lineages, factors}, {span, masks}, space);
    scatter({span, indices}, nodes, target);
}
