// `Total` is the accumulator type of a sum or a product. Floats use the working type. Integers use the
// result's type, and wrap.
#if y_float
#define Total Real
#else
#define Total VALUE(y_dtype)
#endif
