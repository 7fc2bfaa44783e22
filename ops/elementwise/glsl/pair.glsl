// Sums and products of pairs (x + y), which have about twice the precision of one number.

// Constants as pairs. The first part is exact in a float, so each constant works for float and for double.
#define HALF_PI fp2(1.5707963705062866lf, -4.3711390001862426e-08lf)
#define THIRD fp2(0.3333333432674408lf, -9.934107462565104e-09lf)

// a + b, exactly. a must be zero, or at least as large as b in magnitude.
fp2 ordered_sum(fp a, fp b) {
  precise fp sum = a + b;
  precise fp lost = b - (sum - a);
  return fp2(sum, lost);
}

// a must be zero, or at least as large as b in magnitude.
fp2 pair_sum(fp2 a, fp2 b) {
  fp2 leading = ordered_sum(a.x, b.x);
  precise fp rest = leading.y + (a.y + b.y);
  return ordered_sum(leading.x, rest);
}

fp2 pair_product(fp2 a, fp2 b) {
  fp2 leading = exact_product(a.x, b.x);
  precise fp rest = leading.y + fma(a.x, b.y, a.y * b.x);
  return ordered_sum(leading.x, rest);
}
