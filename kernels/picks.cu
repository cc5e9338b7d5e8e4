// Moves chosen entries of a vector to and from a packed buffer. The host defines the precision `T`.
// No index occurs twice.

__device__ size_t place() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

extern "C" __global__ void read_picks(size_t len, const unsigned* indices, T* packed, const T* vector) {
    if (place() < len) packed[place()] = vector[indices[place()]];
}

extern "C" __global__ void add_picks(size_t len, const unsigned* indices, const T* packed, T* vector) {
    if (place() < len) vector[indices[place()]] += packed[place()];
}

extern "C" __global__ void clear_picks(size_t len, const unsigned* indices, const T*, T* vector) {
    if (place() < len) vector[indices[place()]] = 0;
}
