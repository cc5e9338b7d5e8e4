// The pointwise step: from the value and reference slopes of u to the factors of those of v.
//
// Each term is set up once for a line of points. The host names the two that a kernel uses, as
// DIFFUSION and MASS, after the variants in operator/kind.rs.

// The quadrature weight of a line, without that of its own axis.
template <int AXIS> INLINE T weight_of(Track<AXIS> track) {
    return (DIMENSION > 1 ? WEIGHTS[track.a] : 1) * (DIMENSION > 2 ? WEIGHTS[track.b] : 1);
}

// What the step takes and gives at one point.
struct Jet {
    T value;
    Vector slopes;
};

// `entry` lists a symmetric matrix: its diagonal, and then xy, xz, yz.
template <class Entry> INLINE Vector symmetric_times(Entry entry, const Vector& slopes) {
    Line<DIMENSION * (DIMENSION + 1) / 2> matrix;
    UNROLLED(k, DIMENSION * (DIMENSION + 1) / 2) matrix[k] = entry(k);
    Vector result;
    UNROLLED(row, DIMENSION) {
        result[row] = matrix[row] * slopes[row];
        UNROLLED(column, DIMENSION) {
            if (column != row) result[row] += matrix[LAST + row + column] * slopes[column];
        }
    }
    return result;
}

// What the terms that need no set-up know of their line.
template <int AXIS> struct Term {
    Factors factors;
    Track<AXIS> track;

    INLINE Term(Factors factors, Track<AXIS> track) : factors(factors), track(track) {}
};

namespace diffusion {

struct Absent : Term<LAST> {
    using Term::Term;
    INLINE Jet operator()(int, const Jet&) const { return {}; }
};

struct Orthogonal : Term<LAST> {
    using Term::Term;
    INLINE Jet operator()(int i, Jet u) const {
        const T weight = weight_of(track) * WEIGHTS[i];
        UNROLLED(k, DIMENSION) u.slopes[k] *= weight * factors(track, DIFFUSION_OFFSET + k);
        return {0, u.slopes};
    }
};

struct Affine : Term<LAST> {
    using Term::Term;
    INLINE Jet operator()(int i, const Jet& u) const {
        const auto entry = [&](int k) { return factors(track, DIFFUSION_OFFSET + k); };
        return {0, weight_of(track) * WEIGHTS[i] * symmetric_times(entry, u.slopes)};
    }
};

#if DIMENSION > 1
struct Multilinear {
    Metric metric;

    INLINE Multilinear(Factors factors, Track<LAST> track)
        : metric({factors, track}, weight_of(track) * factors(track, DIFFUSION_OFFSET)) {}
    INLINE Jet operator()(int i, const Jet& u) const { return {0, metric.times(i, u.slopes)}; }
};
#endif

struct Stored : Term<LAST> {
    using Term::Term;
    INLINE Jet operator()(int i, const Jet& u) const {
        const auto entry = [&](int k) { return factors.at_point(DIFFUSION_OFFSET, k, track, i); };
        return {0, symmetric_times(entry, u.slopes)};
    }
};

struct General : Term<LAST> {
    using Term::Term;
    INLINE Jet operator()(int i, const Jet& u) const {
        Jet v = {};
        UNROLLED(row, DIMENSION + 1) UNROLLED(column, DIMENSION + 1) {
            const T entry = factors.at_point(DIFFUSION_OFFSET, row * (DIMENSION + 1) + column, track, i);
            (row == 0 ? v.value : v.slopes[row - 1]) += entry * (column == 0 ? u.value : u.slopes[column - 1]);
        }
        return v;
    }
};

}  // namespace diffusion

// Each of these gives the factor of the value at a point.
namespace mass {

template <int AXIS> struct Absent : Term<AXIS> {
    using Term<AXIS>::Term;
    INLINE T operator()(int) const { return 0; }
};

template <int AXIS> struct Affine {
    T scale;

    INLINE Affine(Factors factors, Track<AXIS> track) : scale(weight_of(track) * factors(track, MASS_OFFSET)) {}
    INLINE T operator()(int i) const { return scale * WEIGHTS[i]; }
};

#if DIMENSION > 1
template <int AXIS> struct Multilinear {
    Determinant<AXIS> determinant;

    INLINE Multilinear(Factors factors, Track<AXIS> track)
        : determinant({factors, track}, weight_of(track) * factors(track, MASS_OFFSET)) {}
    INLINE T operator()(int i) const { return determinant.at(i) * WEIGHTS[i]; }
};
#endif

template <int AXIS> struct Stored : Term<AXIS> {
    using Term<AXIS>::Term;
    INLINE T operator()(int i) const { return this->factors.at_point(MASS_OFFSET, 0, this->track, i); }
};

}  // namespace mass

// Both terms, along a line in the last axis.
struct Step {
    diffusion::DIFFUSION diffuse;
    mass::MASS<LAST> density;

    INLINE Step(Factors factors, Track<LAST> track) : diffuse(factors, track), density(factors, track) {}

    INLINE Jet operator()(int i, const Jet& u) const {
        Jet v = diffuse(i, u);
        if constexpr (HAS_MASS) v.value = density(i) * u.value;
        return v;
    }
};
