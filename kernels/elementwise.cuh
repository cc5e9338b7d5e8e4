// A scalar argument of an elementwise kernel: `value`, or if there is a divisor, a quotient.
struct Scalar {
    double value;
    const double *dividend, *divisor;

    __device__ double get() const {
        if (!divisor) return value;
        return *divisor == 0 ? 0 : *dividend / *divisor;
    }
};

template <class V> __device__ V select(bool condition, V if_true, V if_false) {
    return condition ? if_true : if_false;
}
