// Hanging nodes, as `Mask` in space/hanging.rs describes them.
//
// The host defines LOWER_HALF, which takes a polynomial to the nodes of the lower half of its
// interval. Reversing a line serves for the upper half.

struct Mask {
    unsigned bits;

    INLINE bool is_upper(int axis) const { return bits >> axis & 1; }
    INLINE bool face_hangs(int normal) const { return bits >> (3 + normal) & 1; }
    INLINE bool edge_hangs(int axis) const { return bits >> (6 + axis) & 1; }

    // Whether `track` lies in a hanging face or edge.
    template <int AXIS> INLINE bool hangs(Track<AXIS> track) const {
        constexpr int B = (AXIS + 1) % 3, C = (AXIS + 2) % 3;
        const auto is_outer = [&](int axis) {
            return axis >= DIMENSION || track.coordinate(axis) == (is_upper(axis) ? N - 1 : 0);
        };
        const bool on_b = is_outer(B), on_c = is_outer(C);
        return (on_b && face_hangs(B)) || (on_c && face_hangs(C)) || (on_b && on_c && edge_hangs(AXIS));
    }
};

struct Masks {
    Span span;
    const unsigned* all;

    INLINE Mask operator[](int cell) const { return {all[span.place(cell)]}; }
};

// From the gathered unknowns to the cell's own nodal values, or the transpose of that.
enum Direction { RESOLVE, DISTRIBUTE };

template <Direction DIRECTION> INLINE Line<N> to_half(bool is_upper, const Line<N>& line) {
    const auto turned = [&](const Line<N>& line) {
        Line<N> result;
        UNROLLED(i, N) result[i] = is_upper ? line[N - 1 - i] : line[i];
        return result;
    };
    const Line<N> whole = turned(line);
    Line<N> half = {};
    UNROLLED(i, N) UNROLLED(j, N) {
        half[i] += (DIRECTION == RESOLVE ? LOWER_HALF[i][j] : LOWER_HALF[j][i]) * whole[j];
    }
    return turned(half);
}

template <Direction DIRECTION, int AXIS> INLINE void constrain_along(Masks masks, Lattice lattice) {
    for_lines<AXIS, N>([&](Track<AXIS> track) {
        const Mask mask = masks[track.cell];
        if (!mask.hangs(track)) return;
        lattice.write(track, to_half<DIRECTION>(mask.is_upper(AXIS), lattice.read<N>(track)));
    });
    if constexpr (AXIS < LAST) {
        sync_team();
        constrain_along<DIRECTION, AXIS + 1>(masks, lattice);
    }
}

// The axes commute, so both directions take them in the same order. `lattice` is scratch.
template <Direction DIRECTION> INLINE void constrain(Masks masks, Nodes& nodes, Lattice lattice) {
    if constexpr (HANGING) {
        for_lines<LAST, N>([&](Track<LAST> track) { lattice.write(track, nodes[track]); });
        sync_team();
        constrain_along<DIRECTION, 0>(masks, lattice);
        for_lines<LAST, N>([&](Track<LAST> track) { nodes[track] = lattice.read<N>(track); });
    }
}
