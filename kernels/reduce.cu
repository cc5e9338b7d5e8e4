// The host defines `Combine`.

extern "C" __global__ void reduce(Lane input, T identity, double* cells) {
    T value = identity;
    for_each<UNROLL>(input.len, [&](size_t i) { value = Combine::apply(value, input[i]); });
    grid_reduce<Combine>(value, identity, cells);
}
