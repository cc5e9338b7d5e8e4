// Takes a cell's gathered unknowns to what it scatters.
INLINE void apply_constrained(Factors factors, Masks masks, Nodes& nodes, Workspace& space) {
    constrain<RESOLVE>(masks, nodes, space[0]);
    apply_cell(factors, nodes, space);
    constrain<DISTRIBUTE>(masks, nodes, space[0]);
}
