// Transfers between a coarse cell of N nodes a side and the patch of SIDE fine nodes a side in it.
// See operator/patches.rs.

// Adds the function `coarse` to the unknowns of `fine` that the patches in `span` own.
KERNEL prolong(Span span, const unsigned* __restrict__ coarse_indices, const unsigned* __restrict__ masks,
               const unsigned* __restrict__ fine_indices, const T* __restrict__ coarse, T* fine) {
    Workspace space;
    const Lattice patch = space[0];

    Nodes nodes = gather(coarse, {span, coarse_indices});
    constrain<RESOLVE>({span, masks}, nodes, patch);
    spread(EMBEDDING, nodes, patch);
    for_lines<0>([&](Track<0> track) { patch.write(track, EMBEDDING * patch.read<N>(track)); });
    sync_team();
    if (!span.is_working()) return;
    for_lines<LAST>([&](Track<LAST> track) {
        const auto unknowns = Indices<SIDE>{span, fine_indices}[track];
        // No other thread adds here, but an atomic addition does not wait for the old value.
        UNROLLED(i, SIDE) if (unknowns[i] != NO_UNKNOWN) atomicAdd(fine + unknowns[i], patch.at(track, i));
    });
}

// Adds the transpose of that, applied to `fine`, to the target.
KERNEL restrict_to(Span span, const unsigned* __restrict__ coarse_indices, const unsigned* __restrict__ masks,
                   const unsigned* __restrict__ fine_indices, const T* __restrict__ fine, Target target) {
    Workspace space;
    const Lattice patch = space[0];

    for_lines<LAST>([&](Track<LAST> track) {
        const auto unknowns = Indices<SIDE>{span, fine_indices}[track];
        Line<SIDE> line;
        UNROLLED(i, SIDE) line[i] = unknowns[i] == NO_UNKNOWN ? 0 : fine[unknowns[i]];
        patch.write(track, line);
    });
    sync_team();
    for_lines<0>([&](Track<0> track) { patch.write(track, EMBEDDING_TRANSPOSED * patch.read<SIDE>(track)); });
    Nodes nodes;
    collect(EMBEDDING_TRANSPOSED, EMBEDDING_TRANSPOSED, patch, nodes);
    constrain<DISTRIBUTE>({span, masks}, nodes, patch);
    scatter({span, coarse_indices}, nodes, target);
}
