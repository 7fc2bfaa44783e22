// The state of an online softmax, for fold.glsl: the largest element so far, and the sum of exp(x - top).

struct State {
  Real top;  // Never NaN: a NaN element makes the sum NaN instead.
  Real sum;
};

State identity() { return State(-Real(FLOAT_INFINITY), Real(0)); }

State lift(VALUE(x_dtype) element, uint column) {
  Real x = Real(element);
  return State(is_nan(x) ? Real(0) : x, is_nan(x) ? x : Real(1));
}

State combine(State a, State b) {
  bool rises = b.top > a.top;
  Real top = rises ? b.top : a.top;
  // Subtracting two equal infinities would give NaN.
  Real gap = a.top == b.top ? Real(0) : (rises ? a.top : b.top) - top;
  return State(top, (rises ? b.sum : a.sum) + (rises ? a.sum : b.sum) * strict_exp(gap));
}
