// A mean and the sum of squared distances from it, for fold.glsl. It uses Welford's update, in Chan's form
// for merging two groups.

struct State {
  Real mean;
  Real squares;
  uint count;
};

State identity() { return State(Real(0), Real(0), 0u); }

State lift(VALUE(x_dtype) element, uint column) {
  Real x = Real(element);
  return State(x, is_finite(x) ? Real(0) : Real(FLOAT_NAN), 1u);
}

State combine(State a, State b) {
  if (a.count == 0u) return b;
  if (b.count == 0u) return a;
  uint count = a.count + b.count;
  precise Real delta = b.mean - a.mean;
  precise Real move = delta * strict_div(Real(b.count), Real(count));
  return State(a.mean + move, a.squares + b.squares + delta * move * Real(a.count), count);
}
