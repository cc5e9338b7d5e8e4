// From global vectors to the nodes of a cell, and back.

// The unknown of each of a cell's nodes, of which there are LEN a side.
template <int LEN> struct Indices {
    Span span;
    const unsigned* all;

    INLINE Line<LEN, unsigned> operator[](Track<LAST> track) const {
        const unsigned* own = entries(span.place(track.cell), all, power(LEN, DIMENSION));
        Line<LEN, unsigned> line;
        UNROLLED(i, LEN) line[i] = own[track.number(i, LEN) * LANES];
        return line;
    }

    // The same, but read again rather than kept in registers since their last use.
    INLINE Indices afresh() const {
        Indices again = *this;
        asm volatile("" : "+r"(again.span.first));
        return again;
    }
};

INLINE Nodes gather(const T* vector, Indices<N> indices) {
    Nodes nodes;
    for_lines<LAST, N>([&](Track<LAST> track) {
        const auto unknowns = indices[track];
        UNROLLED(i, N) nodes[track][i] = vector[unknowns[i]];
    });
    return nodes;
}

// Adds the `nodes` of the unknowns below `end` to the target.
INLINE void scatter(Indices<N> indices, Nodes& nodes, Target target, unsigned end = ~0u) {
    T* const copy = target.copies + blockIdx.x % COPIES * target.copy_stride;
    const auto add = [&](Track<LAST> track) {
        const auto unknowns = indices[track];
        UNROLLED(i, N) {
            const bool is_private = unknowns[i] < target.private_end;
            T* const entry = (is_private ? target.vector : copy) + unknowns[i];
            if (is_private) *entry = nodes[track][i];
            if (unknowns[i] - target.private_end < end - target.private_end) atomicAdd(entry, nodes[track][i]);
        }
    };
    // No colouring keeps a periodic cell from meeting itself. Taking turns fixes the order of its sums.
    for (int turn = 0; turn < (TAKES_TURNS ? TEAM : 1); turn++) {
        if (indices.span.is_working() && (!TAKES_TURNS || turn == threadIdx.x % TEAM)) for_lines<LAST, N>(add);
        if (TAKES_TURNS) sync_team();
    }
}
