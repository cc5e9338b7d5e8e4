// Kernels that write each element once.

extern "C" __global__ void fill(Walk walk, T* target, T value) {
    walk.for_each([&](size_t to, size_t) { target[to] = value; });
}

extern "C" __global__ void copy(Walk walk, T* __restrict__ target, const T* __restrict__ source) {
    walk.for_each([&](size_t to, size_t from) { target[to] = source[from]; });
}

extern "C" __global__ void iota(Lane output, T first) {
    for_each<UNROLL>(output.len, [&](size_t i) { output[i] = Sum::apply(first, T(i)); });
}

extern "C" __global__ void adjacent_difference(Lane input, Lane output) {
    for_each<UNROLL>(output.len, [&](size_t i) {
        output[i] = wrapping(__ldg(&input[i])) - wrapping(i > 0 ? __ldg(&input[i - 1]) : T(0));
    });
}
