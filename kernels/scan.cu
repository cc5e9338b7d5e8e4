// A scan that reads memory once and adds in a fixed order.
//
// A block takes a tile, posts its sum, and adds up what precedes it: the sums of the earlier tiles
// of its group, one for each thread, and the carry that the group before has posted. Only the
// carries form a chain, and a group takes longer to read than a carry takes to pass on.
//
// The host defines ITEMS, the elements for each thread. It is odd, to spread them over the banks.

constexpr int TILE = THREADS * ITEMS;

// A value that one block leaves for others. Each word holds half of it and a mark, so neither side
// needs a fence. It starts as zeros.
struct Post {
    volatile unsigned long long words[2];

    __device__ void put(T value) {
        unsigned long long bits = 0;
        memcpy(&bits, &value, sizeof(T));
        words[0] = bits << 32 | 1;
        words[1] = bits | 1;
    }

    __device__ T wait() const {
        unsigned long long low, high;
        do {
            low = words[0];
            high = words[1];
        } while (!(low & high & 1));
        const unsigned long long bits = high >> 32 << 32 | low >> 32;
        T value;
        memcpy(&value, &bits, sizeof(T));
        return value;
    }
};

struct Board {
    T total;
    alignas(8) unsigned long long next_tile;
    Post posts[1];  // a sum for each tile, then a carry out of each group
};

// The sum of `value` over the earlier threads of the block, and in `total`, over all of them.
__device__ T block_scan(T value, T& total) {
    __shared__ T of_warp[WARPS];
    const int lane = threadIdx.x % 32;
    for (int distance = 1; distance < 32; distance *= 2) {
        const T earlier = __shfl_up_sync(WHOLE_WARP, value, distance);
        if (lane >= distance) value = Sum::apply(earlier, value);
    }
    if (lane == 31) of_warp[threadIdx.x / 32] = value;
    const T in_warp = __shfl_up_sync(WHOLE_WARP, value, 1);
    __syncthreads();
    T before = total = 0;
    for (int warp = 0; warp < WARPS; warp++) {
        if (warp == threadIdx.x / 32) before = total;
        total = Sum::apply(total, of_warp[warp]);
    }
    return lane == 0 ? before : Sum::apply(before, in_warp);
}

extern "C" __global__ __launch_bounds__(THREADS, 4)
void scan(Lane input, Lane output, T initial, unsigned inclusive, Board* board) {
    __shared__ T items[TILE];
    // Tiles go to blocks as they start, so a block waits only for blocks that run.
    __shared__ unsigned ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(&board->next_tile, 1);
    __syncthreads();
    const unsigned tile = ticket, group = tile / THREADS, place = tile % THREADS;
    const size_t first = size_t(tile) * TILE;
    const int count = min(size_t(TILE), input.len - first);

    T loaded[ITEMS];
    const T* from = &input[first + threadIdx.x];
#pragma unroll
    for (int k = 0; k < ITEMS; k++, from += THREADS * input.stride)
        loaded[k] = k * THREADS + threadIdx.x < count ? *from : T(0);
#pragma unroll
    for (int k = 0; k < ITEMS; k++) items[k * THREADS + threadIdx.x] = loaded[k];
    __syncthreads();

    T* own = items + threadIdx.x * ITEMS;
    T own_sum = 0, tile_sum;
#pragma unroll
    for (int k = 0; k < ITEMS; k++) own_sum = Sum::apply(own_sum, own[k]);
    T sum = block_scan(own_sum, tile_sum);

    Post *sums = board->posts, *carries = board->posts + gridDim.x;
    T earlier = 0;
    if (threadIdx.x == place) sums[tile].put(tile_sum);
    __syncwarp();
    if (threadIdx.x <= place) {
        const Post* post = threadIdx.x < place ? sums + (tile - place + threadIdx.x) : carries + group - 1;
        earlier = threadIdx.x == place && group == 0 ? initial : post->wait();
    }
    const T carry = block_reduce<Sum>(earlier);
    if (threadIdx.x == 0 && place == THREADS - 1) carries[group].put(Sum::apply(carry, tile_sum));
    if (threadIdx.x == 0 && tile == gridDim.x - 1) board->total = Sum::apply(carry, tile_sum);

#pragma unroll
    for (int k = 0; k < ITEMS; k++) {
        const T next = Sum::apply(sum, own[k]);
        own[k] = Sum::apply(carry, inclusive ? next : sum);
        sum = next;
    }
    __syncthreads();
    T* to = &output[first + threadIdx.x];
#pragma unroll
    for (int k = 0; k < ITEMS; k++, to += THREADS * output.stride)
        if (k * THREADS + threadIdx.x < count) *to = items[k * THREADS + threadIdx.x];
}
