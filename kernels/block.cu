// Products of blocks of vectors. A block is a table of the vectors' addresses. The host defines
// THREADS, and the vectors that one thread takes at a time: TILE by TILE, or WIDE.

// Each group of `tiles` thread blocks takes a slice of the entries, and writes its share of the matrix
// of dot products, column after column. Neighbouring thread blocks read the same entries, from L2.
extern "C" __global__ void __launch_bounds__(THREADS)
dot_products(size_t len, unsigned rows, unsigned columns, const double* const* __restrict__ left,
             const double* const* __restrict__ right, double* __restrict__ shares) {
    unsigned tile_rows = (rows + TILE - 1) / TILE, tiles = tile_rows * ((columns + TILE - 1) / TILE);
    unsigned tile = blockIdx.x % tiles, slice = blockIdx.x / tiles, slices = gridDim.x / tiles;
    unsigned first_row = tile % tile_rows * TILE, first_column = tile / tile_rows * TILE;

    // A tile that reaches past the matrix repeats its last vector, and drops those sums.
    const double *lefts[TILE], *rights[TILE];
#pragma unroll
    for (unsigned k = 0; k < TILE; k++) {
        lefts[k] = left[min(first_row + k, rows - 1)];
        rights[k] = right[min(first_column + k, columns - 1)];
    }
    double sums[TILE * TILE] = {};
    for (size_t i = size_t(slice) * THREADS + threadIdx.x; i < len; i += size_t(slices) * THREADS) {
        double a[TILE], b[TILE];
#pragma unroll
        for (unsigned k = 0; k < TILE; k++) a[k] = __ldg(lefts[k] + i), b[k] = __ldg(rights[k] + i);
#pragma unroll
        for (unsigned k = 0; k < TILE * TILE; k++) sums[k] += a[k % TILE] * b[k / TILE];
    }

    __shared__ double of_warp[THREADS / 32][TILE * TILE];
#pragma unroll
    for (unsigned k = 0; k < TILE * TILE; k++) {
        double sum = sums[k];
        for (int distance = 16; distance > 0; distance /= 2)
            sum += __shfl_down_sync(0xffffffff, sum, distance);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32][k] = sum;
    }
    __syncthreads();
    unsigned row = first_row + threadIdx.x % TILE, column = first_column + threadIdx.x / TILE;
    if (threadIdx.x < TILE * TILE && row < rows && column < columns) {
        double sum = 0;
        for (unsigned warp = 0; warp < THREADS / 32; warp++) sum += of_warp[warp][threadIdx.x];
        shares[(size_t(slice) * columns + column) * rows + row] = sum;
    }
}

// Sets each result to the sum of the terms times its column of `weights`.
extern "C" __global__ void __launch_bounds__(THREADS)
combine(size_t len, unsigned rows, unsigned columns, const double* const* __restrict__ terms,
        double* const* __restrict__ results, const double* __restrict__ weights) {
    unsigned tiles = (columns + WIDE - 1) / WIDE, first = blockIdx.x % tiles * WIDE;
    size_t i = size_t(blockIdx.x / tiles) * THREADS + threadIdx.x;
    if (i >= len) return;
    double sums[WIDE] = {};
#pragma unroll 4
    for (unsigned row = 0; row < rows; row++) {
        double term = __ldg(terms[row] + i);
#pragma unroll
        for (unsigned k = 0; k < WIDE; k++)
            sums[k] += term * weights[min(first + k, columns - 1) * rows + row];
    }
#pragma unroll
    for (unsigned k = 0; k < WIDE; k++)
        if (first + k < columns) results[first + k][i] = sums[k];
}
