// The solvers' loops that are not elementwise. The host defines the precision `T`.

// A team of neighbouring threads, whose size is a power of two up to a warp, shares each row, so
// that its loads coalesce.
struct Team {
    size_t row;
    unsigned member, size;

    __device__ Team(unsigned size) : size(size) {
        size_t thread = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
        row = thread >> (__ffs(size) - 1);
        member = thread & (size - 1);
    }

    // Gives member 0 the sum of the members' values. The whole warp must call it.
    __device__ T sum(T value) const {
        for (unsigned distance = size / 2; distance > 0; distance /= 2)
            value += __shfl_down_sync(0xffffffff, value, distance, size);
        return value;
    }
};

// dst = A src, or with `add`, dst += A src.
extern "C" __global__ void multiply(size_t rows, unsigned team_size, const size_t* __restrict__ starts,
                                    const unsigned* __restrict__ columns, const T* __restrict__ values,
                                    const T* __restrict__ src, T* __restrict__ dst, unsigned add) {
    Team team(team_size);
    T sum = 0;
    if (team.row < rows) {
        size_t end = starts[team.row + 1];
#pragma unroll 4
        for (size_t entry = starts[team.row] + team.member; entry < end; entry += team.size)
            sum += values[entry] * src[columns[entry]];
    }
    sum = team.sum(sum);
    if (team.row < rows && team.member == 0) dst[team.row] = add ? dst[team.row] + sum : sum;
}

extern "C" __global__ void sum_runs(size_t runs, unsigned team_size, const size_t* __restrict__ starts,
                                    const T* __restrict__ vector, T* __restrict__ sums) {
    Team team(team_size);
    T sum = 0;
    if (team.row < runs) {
        size_t end = starts[team.row + 1];
#pragma unroll 4
        for (size_t i = starts[team.row] + team.member; i < end; i += team.size) sum += vector[i];
    }
    sum = team.sum(sum);
    if (team.row < runs && team.member == 0) sums[team.row] = sum;
}

extern "C" __global__ void shift_runs(size_t runs, unsigned team_size, const size_t* __restrict__ starts,
                                      const T* __restrict__ shifts, T* __restrict__ vector) {
    Team team(team_size);
    if (team.row >= runs) return;
    size_t end = starts[team.row + 1];
    T shift = shifts[team.row];
#pragma unroll 4
    for (size_t i = starts[team.row] + team.member; i < end; i += team.size) vector[i] -= shift;
}

extern "C" __global__ void fill_with_noise(size_t len, unsigned team_size, T* __restrict__ vector) {
    size_t i = Team(team_size).row;
    unsigned hash = (unsigned(i) + 1) * 0x9e3779b9u;
    hash = (hash ^ (hash >> 16)) * 0x85ebca6bu;
    hash = (hash ^ (hash >> 13)) * 0xc2b2ae35u;
    if (i < len) vector[i] = T(int(hash)) * T(1.0 / 2147483648.0);
}
