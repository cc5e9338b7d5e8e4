// The operator on a hexahedron that has one thread, and more points than its registers hold.
//
// It takes one plane of points at a time, and one line of that, straight from the nodes. The host
// defines SLOPES, and VALUE_ROWS and SLOPE_ROWS, which are VALUES and SLOPES written out.

// From the values and first two slopes at the nodes of a line to the factors of the test function's.
INLINE void step_nodal_line(Factors factors, Track<LAST> track, Line<N>& values, Line<N>& dx, Line<N>& dy) {
    const Step step(factors, track);
    Line<Q> u = VALUES * values, x = VALUES * dx, y = VALUES * dy, z = SLOPES * values;
    UNROLLED(i, Q) {
        const Jet v = step(i, {u[i], {x[i], y[i], z[i]}});
        u[i] = v.value, x[i] = v.slopes[0], y[i] = v.slopes[1], z[i] = v.slopes[2];
    }
    values = HAS_VALUE ? VALUES_TRANSPOSED * u + SLOPES_TRANSPOSED * z : SLOPES_TRANSPOSED * z;
    dx = VALUES_TRANSPOSED * x, dy = VALUES_TRANSPOSED * y;
}

// The sum of `lines` with these `weights`.
INLINE Line<N> combine(const T* weights, const Line<N>* lines) {
    Line<N> sum = weights[0] * lines[0];
    UNROLLED(k, N - 1) sum = sum + weights[k + 1] * lines[k + 1];
    return sum;
}

INLINE void apply_cell(Factors factors, Nodes& nodes, Workspace&) {
    // The input waits here, and is volatile so that it is not kept in registers too.
    __shared__ volatile T input[N][N][N][CELLS];
    UNROLLED(x, N) UNROLLED(y, N) UNROLLED(z, N) input[x][y][z][threadIdx.x] = nodes.lines[x + N * y][z];
    nodes = {};
#pragma unroll 1
    for (int b = 0; b < Q; b++) {
        Line<N> plane[N] = {}, plane_dy[N] = {}, sums[N] = {}, sums_dy[N] = {};
        UNROLLED(y, N) UNROLLED(x, N) UNROLLED(z, N) {
            const T value = input[x][y][z][threadIdx.x];
            plane[x][z] += VALUE_ROWS[b][y] * value;
            plane_dy[x][z] += SLOPE_ROWS[b][y] * value;
        }
#pragma unroll 1
        for (int a = 0; a < Q; a++) {
            Line<N> values = combine(VALUE_ROWS[a], plane), dx = combine(SLOPE_ROWS[a], plane);
            Line<N> dy = combine(VALUE_ROWS[a], plane_dy);
            step_nodal_line(factors, {int(threadIdx.x), a, b}, values, dx, dy);
            UNROLLED(x, N) {
                sums[x] = sums[x] + VALUE_ROWS[a][x] * values + SLOPE_ROWS[a][x] * dx;
                sums_dy[x] = sums_dy[x] + VALUE_ROWS[a][x] * dy;
            }
        }
        UNROLLED(y, N) UNROLLED(x, N) {
            Line<N>& line = nodes.lines[x + N * y];
            line = line + VALUE_ROWS[b][y] * sums[x] + SLOPE_ROWS[b][y] * sums_dy[x];
        }
    }
}
