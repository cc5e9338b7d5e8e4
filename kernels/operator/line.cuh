// Lines of values in registers, and the 1D contraction that all operators are made of.
//
// The host defines the precision `T`. Every loop over a line is unrolled, so that the line stays in
// registers and the entries of a table become literals.

#define INLINE __device__ __forceinline__
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

template <int LEN, class Value = T> struct Line {
    Value values[LEN];

    INLINE Value& operator[](int i) { return values[i]; }
    INLINE Value operator[](int i) const { return values[i]; }
};

template <int LEN> INLINE Line<LEN> operator+(Line<LEN> left, const Line<LEN>& right) {
    UNROLLED(i, LEN) left[i] += right[i];
    return left;
}

template <int LEN> INLINE Line<LEN> operator*(T factor, Line<LEN> line) {
    UNROLLED(i, LEN) line[i] *= factor;
    return line;
}

enum Parity { SYMMETRIC = 1, ANTISYMMETRIC = -1 };

// A matrix that has this parity about its centre, in the form of `even_odd` in tables.rs.
template <int ROWS, int COLUMNS, Parity PARITY> struct Table {
    T entries[(ROWS + 1) / 2][COLUMNS];
};

template <int ROWS, int COLUMNS, Parity PARITY>
INLINE Line<ROWS> operator*(const Table<ROWS, COLUMNS, PARITY>& table, const Line<COLUMNS>& line) {
    constexpr int EVEN = (COLUMNS + 1) / 2;
    Line<COLUMNS> folded = line;
    UNROLLED(j, COLUMNS / 2) {
        folded[j] = line[j] + line[COLUMNS - 1 - j];
        folded[COLUMNS - 1 - j] = line[j] - line[COLUMNS - 1 - j];
    }
    Line<ROWS> result;
    UNROLLED(i, (ROWS + 1) / 2) {
        // A middle row has only the part of its own parity.
        const bool is_middle = 2 * i + 1 == ROWS;
        const int first = is_middle && PARITY == ANTISYMMETRIC ? EVEN : 0;
        const int end = is_middle && PARITY == SYMMETRIC ? EVEN : COLUMNS;
        T sum = 0, even = 0;
        UNROLLED(j, COLUMNS) {
            if (j == first) sum = table.entries[i][j] * folded[j];
            if (j > first && j < end) sum += table.entries[i][j] * folded[j];
            if (j == EVEN - 1) even = sum;
        }
        result[i] = sum;
        if (!is_middle) result[ROWS - 1 - i] = fma(T(2 * PARITY), even, T(-PARITY) * sum);
    }
    return result;
}

// The derivative on two points, which is one slope for both, or its transpose.
template <bool TRANSPOSED> struct Chord {
    T rate;

    INLINE Line<2> operator*(const Line<2>& line) const {
        const T slope = rate * (TRANSPOSED ? line[1] + line[0] : line[1] - line[0]);
        return {TRANSPOSED ? -slope : slope, slope};
    }
};
