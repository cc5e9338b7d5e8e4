// Adds the product of the cells in `span` with `src` to the target, or their share of a relaxation.
KERNEL apply(Span span, const unsigned* __restrict__ all_indices, const unsigned* __restrict__ masks,
             const Lineage* __restrict__ lineages, const T* __restrict__ all_factors, Target target,
             const T* __restrict__ src, Relaxation relaxation) {
    const Factors factors(span, lineages, all_factors);
    Indices<N> indices = {span, all_indices};
    Workspace space;

    factors.prefetch();
    Nodes nodes = gather(src, indices);
    apply_constrained(factors, {span, masks}, nodes, space);
    if constexpr (REREADS_INDICES) indices = indices.afresh();
    if (relaxation.rhs && span.is_working()) {
        for_lines<LAST, N>([&](Track<LAST> track) {
            const auto unknowns = indices[track];
            UNROLLED(i, N) {
                nodes[track][i] = relaxation.of(unknowns[i], nodes[track][i], src, target.vector, target.private_end);
            }
        });
    }
    scatter(indices, nodes, target, relaxation.free_end);
}
