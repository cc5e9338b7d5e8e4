// From global vectors to the nodes of a cell, and back.

constexpr unsigned NO_UNKNOWN = ~0u;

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

// The unknowns of this thread's nodes.
using Unknowns = NodeLines<unsigned>;

// Where the eight children of a cell are in eight lanes, hands what two of them share to the upper
// one, which then adds it for both. That saves over a third of the atomic additions.
INLINE void merge_siblings(Unknowns& unknowns, Nodes& nodes) {
    constexpr unsigned WHOLE_WARP = ~0u;
    __syncwarp();
    UNROLLED(axis, DIMENSION) UNROLLED(low, N * N * N) {
        const int stride = axis == 0 ? 1 : axis == 1 ? N : N * N, high = low + (N - 1) * stride;
        if (low / stride % N != 0) continue;
        const bool is_upper = threadIdx.x >> axis & 1;
        const unsigned below = __shfl_xor_sync(WHOLE_WARP, unknowns.at(high), 1 << axis);
        const unsigned above = __shfl_xor_sync(WHOLE_WARP, unknowns.at(low), 1 << axis);
        const T share = __shfl_xor_sync(WHOLE_WARP, nodes.at(high), 1 << axis);
        if (is_upper && below == unknowns.at(low)) nodes.at(low) += share;
        if (!is_upper && above == unknowns.at(high)) unknowns.at(high) = NO_UNKNOWN;
    }
}

// Adds the `nodes` of the unknowns below `end` to the target.
INLINE void scatter(Indices<N> indices, Nodes& nodes, Target target, unsigned end = NO_UNKNOWN) {
    T* const copy = target.copies + blockIdx.x % COPIES * target.copy_stride;
    Unknowns merged;
    if constexpr (MERGES) {
        for_lines<LAST, N>([&](Track<LAST> track) {
            merged[track] = indices[track];
            UNROLLED(i, N) if (!indices.span.is_working()) merged[track][i] = NO_UNKNOWN;
        });
        merge_siblings(merged, nodes);
    }
    const auto add = [&](Track<LAST> track) {
        const auto unknowns = MERGES ? merged[track] : indices[track];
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
