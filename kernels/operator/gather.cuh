// From global vectors to the nodes of a cell, and back.

// The places of the cells that one launch works on.
struct Span {
    unsigned first, end;
};

// This thread's cell. Teams past the end repeat the last one, so as to meet every barrier.
struct Cell {
    unsigned place;
    bool is_real;

    INLINE Cell(Span span) {
        const unsigned wanted = span.first + blockIdx.x * CELLS + team_in_block();
        is_real = wanted < span.end;
        place = is_real ? wanted : span.end - 1;
    }

    // Its first entry in an array laid out as [batch][count][LANES].
    template <class Entry> INLINE const Entry* entries(const Entry* all, int count) const {
        return all + size_t(place / LANES) * (count * LANES) + place % LANES;
    }

    INLINE Mask mask(const unsigned* masks) const { return {HANGING ? masks[place] : 0}; }
};

// The unknown of each of a cell's nodes, of which there are LEN a side.
template <int LEN> struct Indices {
    const unsigned* start;

    INLINE Indices(Cell cell, const unsigned* all) : start(cell.entries(all, power(LEN, DIMENSION))) {}

    INLINE Line<LEN, unsigned> operator[](Track<LAST> track) const {
        Line<LEN, unsigned> line;
        UNROLLED(i, LEN) line[i] = start[track.number(i, LEN) * LANES];
        return line;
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
INLINE void scatter(Cell cell, Indices<N> indices, Nodes& nodes, Target target, unsigned end = ~0u) {
    T* const copy = target.copies + blockIdx.x % COPIES * target.copy_stride;
    const auto add = [&](Track<LAST> track) {
        const auto unknowns = indices[track];
        UNROLLED(i, N) {
            if (unknowns[i] < target.private_end) target.vector[unknowns[i]] = nodes[track][i];
            else if (unknowns[i] < end) atomicAdd(copy + unknowns[i], nodes[track][i]);
        }
    };
    // No colouring keeps a periodic cell from meeting itself. Taking turns fixes the order of its sums.
    for (int turn = 0; turn < (TAKES_TURNS ? TEAM : 1); turn++) {
        if (cell.is_real && (!TAKES_TURNS || turn == rank_in_team())) for_lines<LAST, N>(add);
        if (TAKES_TURNS) sync_team();
    }
}
