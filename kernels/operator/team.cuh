// How the threads of a block share out its CELLS cells, and where they keep a cell's values.
//
// A cell is a lattice of at most SIDE points along each of DIMENSION axes, worked on one axis at a
// time. Its TEAM is either a thread for each line along that axis, with the lattice in shared memory,
// or one thread that takes all lines in turn, with the lattice in registers. The kernels are written
// once for both. The host defines these names, and the layout that avoids bank conflicts.

constexpr int LAST = DIMENSION - 1;
constexpr bool ALONE = TEAM == 1;

#define KERNEL extern "C" __global__ void __launch_bounds__(TEAM * CELLS, RESIDENT_BLOCKS)

__device__ constexpr int power(int base, int exponent) {
    return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

// Makes what has been written to a cell visible to all threads that work on it.
INLINE void sync_team() {
    if constexpr (!WITHIN_WARPS) __syncthreads();
    else if constexpr (!ALONE) __syncwarp();
}

// The line along AXIS of one of the block's cells that crosses the other axes at `a` and `b`.
template <int AXIS> struct Track {
    int cell, a, b;

    // Where its point `i` is along `axis`.
    INLINE int coordinate(int axis, int i = 0) const {
        return axis == AXIS ? i : axis == (AXIS == 0 ? 1 : 0) ? a : b;
    }

    // The number of its point `i` among `extent` points a side, first axis fastest.
    INLINE int number(int i, int extent) const {
        return coordinate(0, i) + extent * (coordinate(1, i) + extent * coordinate(2, i));
    }
};

// This thread's line along AXIS. Threads are dealt out differently for each axis, and may change
// cells, so that neighbouring ones reach different banks.
template <int AXIS> INLINE Track<AXIS> own_track() {
    constexpr unsigned PERIODS[][3] = THREAD_PERIODS;
    const auto digit = [](unsigned period, unsigned extent) -> int {
        return period * extent == TEAM * CELLS ? threadIdx.x / period : threadIdx.x / period % extent;
    };
    constexpr unsigned A = PERIODS[AXIS][0], B = PERIODS[AXIS][1], CELL = PERIODS[AXIS][2];
    __builtin_assume(threadIdx.x < TEAM * CELLS);
    if constexpr (ALONE) return {int(threadIdx.x)};
    return {digit(CELL, CELLS), digit(A, SIDE), DIMENSION < 3 ? 0 : digit(B, SIDE)};
}

// Calls `visit` on this thread's share of the lines along AXIS, in a lattice that has BELOW points
// along the earlier axes and ABOVE along the later ones.
template <int AXIS, int BELOW = SIDE, int ABOVE = BELOW, class Visit>
INLINE void for_lines(Visit visit) {
    constexpr int A = DIMENSION < 2 ? 1 : AXIS == 0 ? ABOVE : BELOW;
    constexpr int B = DIMENSION < 3 ? 1 : AXIS == 2 ? BELOW : ABOVE;
    const Track<AXIS> own = own_track<AXIS>();
    if constexpr (ALONE) {
        UNROLLED(b, B) UNROLLED(a, A) visit(Track<AXIS>{own.cell, a, b});
    } else if ((A == SIDE || own.a < A) && (B == SIDE || own.b < B)) {
        visit(own);
    }
}

// The places of the cells that one launch works on. Threads past the end repeat the last cell, so as
// to meet every barrier.
struct Span {
    unsigned first, end;

    INLINE unsigned wanted(int cell) const { return first + blockIdx.x * CELLS + cell; }
    INLINE unsigned place(int cell) const { return min(wanted(cell), end - 1); }

    // Whether this thread's line along the last axis belongs to a cell of its own.
    INLINE bool is_working() const { return wanted(own_track<LAST>().cell) < end; }
};

// The first entry of the cell at `place` in an array laid out as [batch][count][LANES].
template <class Entry> INLINE const Entry* entries(unsigned place, const Entry* all, int count) {
    return all + size_t(place / LANES) * (count * LANES) + place % LANES;
}

// Values at the points of the block's cells.
struct Lattice {
    T* start;

    template <int AXIS> INLINE T& at(Track<AXIS> track, int i) const {
        if constexpr (ALONE) return start[track.number(i, SIDE)];
        const int x = track.coordinate(0, i), y = track.coordinate(1, i);
        const int in_layer = (SWIZZLED ? x ^ y : x) + (DIMENSION == 3 ? SIDE * y : 0);
        return start[in_layer + TEAM * track.cell + LAYER_STRIDE * track.coordinate(LAST, i)];
    }

    template <int LEN, int AXIS> INLINE Line<LEN> read(Track<AXIS> track) const {
        Line<LEN> line;
        UNROLLED(i, LEN) line[i] = at(track, i);
        return line;
    }

    template <int LEN, int AXIS> INLINE void write(Track<AXIS> track, const Line<LEN>& line) const {
        UNROLLED(i, LEN) at(track, i) = line[i];
    }
};

// The LATTICES lattices that a kernel works in.
struct Workspace {
    static constexpr int SIZE = ALONE ? power(SIDE, DIMENSION) : SIDE * LAYER_STRIDE;
    T own[ALONE ? LATTICES * SIZE : 1];

    INLINE Lattice operator[](int index) {
        __shared__ T shared[ALONE ? 1 : LATTICES * SIZE];
        return {(ALONE ? own : shared) + index * SIZE};
    }
};

// This thread's share of a cell's N nodes a side, as lines along the last axis. Neighbouring
// threads then hold neighbouring nodes, so their reads of global memory coalesce.
template <class Value> struct NodeLines {
    Line<N, Value> lines[ALONE ? power(N, LAST) : 1];

    INLINE Line<N, Value>& operator[](Track<LAST> track) { return lines[ALONE ? track.a + N * track.b : 0]; }

    // For a thread that is alone with a hexahedron: its `node`, first axis fastest.
    INLINE Value& at(int node) { return lines[node % (N * N)][node / (N * N)]; }
};

using Nodes = NodeLines<T>;

// Takes `nodes` to SIDE points along every axis but the first, which is left to the caller.
template <class Matrix> INLINE void spread(const Matrix& table, Nodes& nodes, Lattice lattice) {
    for_lines<LAST, N>([&](Track<LAST> track) {
        if constexpr (DIMENSION == 1) lattice.write(track, nodes[track]);
        else lattice.write(track, table * nodes[track]);
    });
    sync_team();
    if constexpr (DIMENSION == 3) {
        for_lines<1, N, SIDE>([&](Track<1> track) { lattice.write(track, table * lattice.read<N>(track)); });
        sync_team();
    }
}

// The way back from `spread`, with one table for the middle axis and one for the last.
template <class Matrix>
INLINE void collect(const Matrix& middle, const Matrix& last, Lattice lattice, Nodes& nodes) {
    sync_team();
    if constexpr (DIMENSION == 3) {
        for_lines<1, N, SIDE>([&](Track<1> track) { lattice.write(track, middle * lattice.read<SIDE>(track)); });
        sync_team();
    }
    for_lines<LAST, N>([&](Track<LAST> track) {
        if constexpr (DIMENSION == 1) nodes[track] = lattice.read<N>(track);
        else nodes[track] = last * lattice.read<SIDE>(track);
    });
}
