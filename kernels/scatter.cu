// Scatter views. The host defines `Combine`, and COPIES, the most copies that a view has.

// Any combination of any type, by compare-and-swap on the word that holds the element. Allocations
// are whole words.
template <class Word, class How> __device__ void swap_in(How, T* element, T value) {
    const size_t address = reinterpret_cast<size_t>(element);
    Word* word = reinterpret_cast<Word*>(address - address % sizeof(Word));
    const int shift = 8 * (address % sizeof(Word));
    for (Word seen = __ldcg(word);;) {
        const Word old_bits = seen >> shift;
        T old_value;
        memcpy(&old_value, &old_bits, sizeof(T));
        const T new_value = How::apply(old_value, value);
        Word new_bits = old_bits;
        memcpy(&new_bits, &new_value, sizeof(T));
        if (new_bits == old_bits) return;
        const Word found = atomicCAS(word, seen, seen ^ (old_bits ^ new_bits) << shift);
        if (found == seen) return;
        seen = found;
    }
}

// The card's own atomics, where it has them: overloading prefers these to the last resort.
template <class V> __device__ auto update(Sum, V* element, V value) -> decltype(atomicAdd(element, value)) {
    return atomicAdd(element, value);
}
template <class V> __device__ auto update(Min, V* element, V value) -> decltype(atomicMin(element, value)) {
    return atomicMin(element, value);
}
template <class V> __device__ auto update(Max, V* element, V value) -> decltype(atomicMax(element, value)) {
    return atomicMax(element, value);
}
__device__ void update(Sum, long long* element, long long value) {
    atomicAdd(reinterpret_cast<unsigned long long*>(element), value);
}
template <class How, class V> __device__ void update(How how, V* element, V value) {
    if constexpr (sizeof(V) == 8) swap_in<unsigned long long>(how, element, value);
    else swap_in<unsigned>(how, element, value);
}

struct Copies {
    T* starts[COPIES];
};

// `walk` covers the indices and the values. `beyond` gets one more than the largest bad index.
extern "C" __global__ void scatter(Walk walk, const unsigned* __restrict__ indices,
                                   const T* __restrict__ values, Copies copies, size_t len,
                                   unsigned long long* beyond) {
    T* target = copies.starts[blockIdx.x % COPIES];
    walk.for_each([&](size_t at_index, size_t at_value) {
        const unsigned index = indices[at_index];
        const T value = values[at_value];
        if (index < len) update(Combine(), target + index, value);
        else atomicMax(beyond, index + 1ull);
    });
}

// The writers of one colour, which share no target. Each has a row of `indices` and of `values`.
extern "C" __global__ void scatter_color(size_t count, const unsigned* writers,
                                         const unsigned* indices, size_t width, const T* values,
                                         size_t row_stride, size_t column_stride, T* target) {
    for_each<1>(count, [&](size_t i) {
        const T* row = values + writers[i] * row_stride;
        for (size_t k = 0; k < width; k++) {
            T& element = target[indices[i * width + k]];
            element = Combine::apply(element, row[k * column_stride]);
        }
    });
}

extern "C" __global__ void contribute(Walk walk, T* __restrict__ target, const T* __restrict__ source) {
    walk.for_each([&](size_t to, size_t from) {
        target[to] = Combine::apply(target[to], source[from]);
    });
}
