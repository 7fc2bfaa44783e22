// `Total` accumulates a sum or a product: floats in the working type, and integers in the result's, which wraps.
#if y_float
#define Total Real
#else
#define Total VALUE(y_dtype)
#endif
