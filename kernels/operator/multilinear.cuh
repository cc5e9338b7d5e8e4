// The geometry of multilinear cells, which is cheaper to recompute than to read.
//
// Along a line of points the tangent `h` in its own direction is constant, and the tangents `a` and
// `b` in the other two are linear in the line's coordinate.

// The card's estimates, which in double precision have 20 bits that one cubic step makes 53. Shapes
// have a size near 1, so the library's care for extreme arguments would be wasted.
INLINE float reciprocal(float x) {
    float estimate;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
    return estimate;
}

INLINE double reciprocal(double x) {
    double estimate;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
    const double error = 1 - x * estimate;
    return estimate + estimate * (error + error * error);
}

INLINE float reciprocal_root(float x) {
    float estimate;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(x));
    return estimate;
}

INLINE double reciprocal_root(double x) {
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(x));
    const double error = 1 - x * estimate * estimate;
    return estimate + estimate * error * (0.5 + 0.375 * error);
}

INLINE T dot(const Vector& u, const Vector& v) {
    T sum = u[0] * v[0];
    UNROLLED(k, LAST) sum += u[k + 1] * v[k + 1];
    return sum;
}

INLINE T cross(const Line<2>& u, const Line<2>& v) { return u[0] * v[1] - u[1] * v[0]; }

INLINE Line<3> cross(const Line<3>& u, const Line<3>& v) {
    return {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
}

// A polynomial of degree 1 in the coordinate along a line.
template <class Value> struct Linear {
    Value middle, slope;

    INLINE Value at(int point) const {
        return 2 * point + 1 == Q ? middle : middle + POINTS[point] * slope;
    }
};

// The tangents along one line of a cell. `a` and `b` are those of the track's two other axes.
template <int AXIS> struct Tangents {
    Vector h;
    Linear<Vector> a, b;

    INLINE Tangents(Factors factors, Track<AXIS> track) {
        constexpr int H = 1 << AXIS, A = AXIS == 0 ? 2 : 1, B = 7 - H - A;
        const auto monomial = [&](int axes) {
            Vector term;
            UNROLLED(k, DIMENSION) term[k] = factors(track, (axes - 1) * DIMENSION + k);
            return term;
        };
        const auto in_plane = [&](int axes) {
            if constexpr (DIMENSION < 3) return monomial(axes);
            else return monomial(axes) + POINTS[track.b] * monomial(axes | B);
        };
        const T along_a = POINTS[track.a];
        a = {in_plane(A), in_plane(A | H)};
        h = in_plane(H) + along_a * a.slope;
        if constexpr (DIMENSION == 3) {
            b = {monomial(B) + along_a * monomial(B | A), monomial(B | H) + along_a * monomial(7)};
        }
    }
};

#if DIMENSION == 2

// `scale` times the determinant of the Jacobian along one line.
template <int AXIS> struct Determinant {
    Linear<T> area;

    INLINE Determinant(const Tangents<AXIS>& tangents, T scale) {
        const Vector h = (AXIS == LAST ? scale : -scale) * tangents.h;
        area = {cross(tangents.a.middle, h), cross(tangents.a.slope, h)};
    }

    INLINE T at(int point) const { return area.at(point); }
};

// `scale` times det(J) J^-1 J^-T, weighted, along a line in the last axis. Splitting `a` into its
// parts along and across `h` makes that matrix diagonal.
struct Metric {
    Linear<T> along, across;
    T scale;

    INLINE Metric(const Tangents<LAST>& tangents, T scale) : scale(scale) {
        const auto& [h, a, unused] = tangents;
        const Vector dual = reciprocal(dot(h, h)) * h;
        along = {dot(a.middle, dual), dot(a.slope, dual)};
        across = {cross(a.middle, dual), cross(a.slope, dual)};
    }

    INLINE Vector times(int point, const Vector& slopes) const {
        const T weight = scale * WEIGHTS[point], shear = along.at(point), width = across.at(point);
        const T flux = weight * reciprocal(width) * (slopes[0] - shear * slopes[1]);
        return {flux, weight * width * slopes[1] - shear * flux};
    }
};

#elif DIMENSION == 3

// `scale` times the determinant of the Jacobian along one line.
template <int AXIS> struct Determinant {
    Linear<T> linear;
    T quadratic;

    INLINE Determinant(const Tangents<AXIS>& tangents, T scale) {
        const auto& [h, a, b] = tangents;
        const Vector scaled = (AXIS == 1 ? -scale : scale) * h;
        const Linear<Vector> normal = {cross(b.middle, scaled), cross(b.slope, scaled)};
        linear.middle = dot(a.middle, normal.middle);
        linear.slope = dot(a.middle, normal.slope) + dot(a.slope, normal.middle);
        quadratic = dot(a.slope, normal.slope);
    }

    INLINE T at(int point) const {
        return Linear<T>{linear.middle, Linear<T>{linear.slope, quadratic}.at(point)}.at(point);
    }
};

// `scale` times det(J) J^-1 J^-T, weighted, along a line in the last axis. In a frame (x, y, z)
// whose z points along `h`, the Jacobian is block-triangular at every point of the line, which leaves
// a 2 x 2 block to invert.
struct Metric {
    // The components along z are in units of `h`.
    Linear<T> ax, ay, az, bx, by, bz;
    T scale_across, scale_along;

    INLINE Metric(const Tangents<LAST>& tangents, T scale) {
        const auto& [h, a, b] = tangents;
        const T square = dot(h, h), inverse_length = reciprocal_root(square);
        const Vector z = inverse_length * h, dual = inverse_length * z, normal = cross(z, a.middle);
        const T height_squared = dot(normal, normal), inverse_height = reciprocal_root(height_squared);
        const Vector y = inverse_height * normal, x = cross(y, z);
        const auto component = [](const Linear<Vector>& tangent, const Vector& axis) {
            return Linear<T>{dot(tangent.middle, axis), dot(tangent.slope, axis)};
        };
        ax = {height_squared * inverse_height, dot(a.slope, x)};
        ay = {0, dot(a.slope, y)};
        az = component(a, dual);
        bx = component(b, x), by = component(b, y), bz = component(b, dual);
        scale_along = scale * inverse_length;
        scale_across = scale_along * square;
    }

    INLINE Vector times(int point, const Vector& slopes) const {
        const T xa = ax.at(point), ya = ay.at(point), za = az.at(point);
        const T xb = bx.at(point), yb = by.at(point), zb = bz.at(point);
        const T area = xa * yb - ya * xb, gain = scale_across * WEIGHTS[point] * reciprocal(area);
        const T p = slopes[0] - za * slopes[2], q = slopes[1] - zb * slopes[2];
        const T flux_x = gain * (yb * p - ya * q), flux_y = gain * (xa * q - xb * p);
        const T flux_a = yb * flux_x - xb * flux_y, flux_b = xa * flux_y - ya * flux_x;
        return {flux_a, flux_b, scale_along * WEIGHTS[point] * area * slopes[2] - za * flux_a - zb * flux_b};
    }
};

#endif
