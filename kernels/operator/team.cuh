// How the threads of a block share out its CELLS cells, and where they keep a cell's values.
//
// A cell is a lattice of at most SIDE points along each of DIMENSION axes, worked on one axis at a
// time. Its TEAM is either a thread for each line along that axis, with the lattice in shared memory,
// or one thread that takes all lines in turn, with the lattice in registers. The kernels are written
// once for both. The host defines these names, and the strides that avoid bank conflicts.

constexpr int LAST = DIMENSION - 1;
constexpr bool ALONE = TEAM == 1;

#define KERNEL extern "C" __global__ void __launch_bounds__(TEAM * CELLS, RESIDENT_BLOCKS)

__device__ constexpr int power(int base, int exponent) {
    return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

INLINE int rank_in_team() { return threadIdx.x % TEAM; }
INLINE int team_in_block() { return threadIdx.x / TEAM; }

// Makes what the team has written visible to all of it.
INLINE void sync_team() {
    if constexpr (32 % TEAM != 0) __syncthreads();
    else if constexpr (!ALONE) __syncwarp();
}

// The line along AXIS that crosses the other axes, in order, at `a` and `b`.
template <int AXIS> struct Track {
    int a, b;

    // Where its point `i` is along `axis`.
    INLINE int coordinate(int axis, int i = 0) const {
        return axis == AXIS ? i : axis == (AXIS == 0 ? 1 : 0) ? a : b;
    }

    // The number of its point `i` among `extent` points a side, first axis fastest.
    INLINE int number(int i, int extent) const {
        return coordinate(0, i) + extent * (coordinate(1, i) + extent * coordinate(2, i));
    }
};

// Calls `visit` on this thread's share of the lines along AXIS, in a lattice that has BELOW points
// along the earlier axes and ABOVE along the later ones.
template <int AXIS, int BELOW = SIDE, int ABOVE = BELOW, class Visit>
INLINE void for_lines(Visit visit) {
    constexpr int A = DIMENSION < 2 ? 1 : AXIS == 0 ? ABOVE : BELOW;
    constexpr int B = DIMENSION < 3 ? 1 : AXIS == 2 ? BELOW : ABOVE;
    if constexpr (ALONE) {
        UNROLLED(b, B) UNROLLED(a, A) visit(Track<AXIS>{a, b});
    } else {
        const int a = rank_in_team() % SIDE, b = DIMENSION < 3 ? 0 : rank_in_team() / SIDE;
        if ((A == SIDE || a < A) && (B == SIDE || b < B)) visit(Track<AXIS>{a, b});
    }
}

// Values at the points of a cell, which the whole team can reach.
struct Lattice {
    T* start;

    template <int AXIS> INLINE T& at(Track<AXIS> track, int i) const {
        const int x = track.coordinate(0, i), y = track.coordinate(1, i), z = track.coordinate(2, i);
        return start[(SWIZZLED ? x ^ y : x) + ROW_STRIDE * y + PLANE_STRIDE * z];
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

// The LATTICES lattices of this thread's cell.
struct Workspace {
    T own[ALONE ? LATTICES * CELL_STRIDE : 1];

    INLINE Lattice operator[](int index) {
        if constexpr (ALONE) return {own + index * CELL_STRIDE};
        __shared__ T shared[ALONE ? 1 : LATTICES * CELLS * CELL_STRIDE];
        return {shared + (index * CELLS + team_in_block()) * CELL_STRIDE};
    }
};

// This thread's share of a cell's N nodes a side, as lines along the last axis. Neighbouring
// threads then hold neighbouring nodes, so their reads of global memory coalesce.
struct Nodes {
    Line<N> lines[ALONE ? power(N, LAST) : 1];

    INLINE Line<N>& operator[](Track<LAST> track) { return lines[ALONE ? track.a + N * track.b : 0]; }
};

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
