// The operator on one cell, from nodal values to nodal values. A cell has N nodes and Q quadrature
// points a side. Lattice 0 of the workspace holds values, and the next ones hold the slopes along all
// axes but the last. Each function ends with the workspace read only along the last axis, where the
// next one starts writing it, so no barrier is needed between them.

// Steps the points of a line along the last axis. Takes their values and returns the factors of the
// test function's, with the part of the last slope folded in. The other slopes are stepped in place.
INLINE Line<Q> step_line(Factors factors, Track<LAST> track, Line<Q> values, Workspace& space) {
    const Step step(factors, track);
    Line<Q> slopes = DERIVATIVE * values;
    UNROLLED(i, Q) {
        Jet u = {values[i]};
        UNROLLED(axis, LAST) u.slopes[axis] = space[1 + axis].at(track, i);
        u.slopes[LAST] = slopes[i];
        const Jet v = step(i, u);
        UNROLLED(axis, LAST) space[1 + axis].at(track, i) = v.slopes[axis];
        slopes[i] = v.slopes[LAST];
        values[i] = v.value;
    }
    return HAS_VALUE ? values + DERIVATIVE_TRANSPOSED * slopes : DERIVATIVE_TRANSPOSED * slopes;
}

// Sets lattice `to` to `table` times lattice `from` along AXIS, unless that is the last or beyond.
template <int AXIS, class Matrix> INLINE void sweep(const Matrix& table, Lattice from, Lattice to) {
    if constexpr (AXIS < LAST) {
        for_lines<AXIS>([&](Track<AXIS> track) { to.write(track, table * from.read<Q>(track)); });
    }
}

// Multiplies the values of a line by the mass term.
template <int AXIS> INLINE Line<Q> weigh(Factors factors, Track<AXIS> track, Line<Q> values) {
    const mass::MASS<AXIS> density(factors, track);
    UNROLLED(i, Q) values[i] *= density(i);
    return values;
}

#if KRONECKER

// The matrix vanishes on constants, so one is taken off first. Its round-off would act as a source.
INLINE Line<N> stiffness_times(Line<N> line) {
    const T constant = line[N / 2];
    UNROLLED(i, N) line[i] -= constant;
    return STIFFNESS_MATRIX * line;
}

// On orthogonal cells the operator is a sum of Kronecker products. Axis by axis this carries the mass
// matrix and the operator so far, each applied to the input: (m, a) becomes (M m, M a + g K m).
template <int AXIS> INLINE void extend(Factors factors, Lattice massed, Lattice applied) {
    if constexpr (AXIS < LAST) {
        for_lines<AXIS>([&](Track<AXIS> track) {
            const Line<N> mass = massed.read<N>(track), stiff = stiffness_times(mass);
            if constexpr (AXIS > 0) massed.write(track, MASS_MATRIX * mass);
            applied.write(track, MASS_MATRIX * applied.read<N>(track) + factors(track, AXIS) * stiff);
        });
        sync_team();
    }
}

INLINE void apply_cell(Factors factors, Nodes& nodes, Workspace& space) {
    const Lattice massed = space[0], applied = space[1];
    for_lines<LAST>([&](Track<LAST> track) {
        const Line<N> mass = MASS_MATRIX * nodes[track];
        nodes[track] = factors(track, LAST) * stiffness_times(nodes[track]);
        if constexpr (HAS_MASS) nodes[track] = nodes[track] + factors(track, MASS_OFFSET) * mass;
        massed.write(track, mass);
        applied.write(track, nodes[track]);
    });
    sync_team();
    extend<1>(factors, massed, applied);
    extend<0>(factors, massed, applied);
    for_lines<LAST>([&](Track<LAST> track) { nodes[track] = applied.read<N>(track); });
}

#elif COLLOCATED

// The nodes are the quadrature points.
INLINE void apply_cell(Factors factors, Nodes& nodes, Workspace& space) {
    if constexpr (!HAS_GRADIENT) {
        return for_lines<LAST>([&](Track<LAST> track) { nodes[track] = weigh(factors, track, nodes[track]); });
    }
    for_lines<LAST>([&](Track<LAST> track) { space[0].write(track, nodes[track]); });
    sync_team();
    sweep<0>(DERIVATIVE, space[0], space[1]);
    sweep<1>(DERIVATIVE, space[0], space[2]);
    sync_team();
    for_lines<LAST>([&](Track<LAST> track) { nodes[track] = step_line(factors, track, nodes[track], space); });
    sync_team();
    sweep<0>(DERIVATIVE_TRANSPOSED, space[1], space[1]);
    sweep<1>(DERIVATIVE_TRANSPOSED, space[2], space[2]);
    sync_team();
    for_lines<LAST>([&](Track<LAST> track) {
        UNROLLED(axis, LAST) nodes[track] = nodes[track] + space[1 + axis].read<N>(track);
    });
}

#elif HAS_GRADIENT

// Interpolates to the quadrature points, differentiates there, steps, and does the transpose.
INLINE void apply_cell(Factors factors, Nodes& nodes, Workspace& space) {
    const Lattice values = space[0];
    spread(VALUES, nodes, values);
    for_lines<0>([&](Track<0> track) {
        const Line<Q> line = VALUES * values.read<N>(track);
        values.write(track, line);
        if constexpr (DIMENSION > 1) space[1].write(track, DERIVATIVE * line);
    });
    sync_team();
    if constexpr (DIMENSION > 2) {
        sweep<1>(DERIVATIVE, values, space[2]);
        sync_team();
    }
    for_lines<LAST>([&](Track<LAST> track) {
        values.write(track, step_line(factors, track, values.read<Q>(track), space));
    });
    sync_team();
    if constexpr (DIMENSION > 2) {
        sweep<1>(DERIVATIVE_TRANSPOSED, space[2], space[2]);
        sync_team();
    }
    for_lines<0>([&](Track<0> track) {
        Line<Q> line = values.read<Q>(track);
        if constexpr (DIMENSION > 1) line = line + DERIVATIVE_TRANSPOSED * space[1].read<Q>(track);
        if constexpr (DIMENSION > 2) line = line + space[2].read<Q>(track);
        values.write(track, VALUES_TRANSPOSED * line);
    });
    collect(VALUES_TRANSPOSED, VALUES_TRANSPOSED, values, nodes);
}

#else

// Without slopes, the step is made on the lines that were interpolated last.
INLINE void apply_cell(Factors factors, Nodes& nodes, Workspace& space) {
    const Lattice values = space[0];
    spread(VALUES, nodes, values);
    for_lines<0>([&](Track<0> track) {
        values.write(track, VALUES_TRANSPOSED * weigh(factors, track, VALUES * values.read<N>(track)));
    });
    collect(VALUES_TRANSPOSED, VALUES_TRANSPOSED, values, nodes);
}

#endif
