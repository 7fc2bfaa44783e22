// What turns a dot product into a logit: the scale, the soft cap, the mask, ALiBi and the sinks. Before
// including this, define MORE_PARAMS as the members that follow those of logits_dispatch. It takes bindings
// 0 to 2.
#include "ops/plan/glsl/tensor.glsl"
#if REAL_F64
#define MATH_F64
#define Real double
#define Real4 dvec4
#define LOWEST (-1.7976931348623157e308lf)
#else
#define Real float
#define Real4 vec4
#define LOWEST uintBitsToFloat(0xff7fffffu)
#endif
#include "ops/plan/glsl/math.glsl"

// A running maximum starts at LOWEST and not at HIDDEN, so that a row with no key yet has weights of 0 and
// not NaN.
#define HIDDEN Real(uintBitsToFloat(0xff800000u))

layout(binding = 0) uniform Params {
  Tensor mask;
  uvec2 mask_steps;
  Tensor sinks;
  uint heads;
  uint queries;
  uint keys;
  uint first_end;  // The first query sees this many keys, and each later query sees one more.
  Real scale;      // With a soft cap, it is divided by the cap.
  Real softcap;
  Real log_slope;  // The logarithm of the first head's slope.
  MORE_PARAMS
} params;

#if MASKED
INPUT(1, mask)
LOCATOR(locate_mask, params.mask)
#endif
#if SINKS
INPUT(2, sinks)
LOCATOR(locate_sink, params.sinks)
#endif

// What one query needs to know about its keys.
struct Sight {
  uint end;  // It sees no key from here on.
  uint mask_start;
  Real slope;
};

uint end_for(uint query) { return min(params.keys, params.first_end + query); }

// `head` counts the heads of all batches.
Sight sight_of(uint head, uint query) {
  Sight sight = Sight(end_for(query), 0u, Real(1));
#if MASKED
  sight.mask_start = locate_mask(head) + query * params.mask_steps.x;
  if (params.log_slope != Real(0)) {
    uint own = head % params.heads;
    uint power_of_two = 1u << findMSB(params.heads);
    Real steps = own < power_of_two ? Real(own + 1u) : Real(own - power_of_two) + Real(0.5);
    sight.slope = strict_exp(steps * params.log_slope);
  }
#endif
  return sight;
}

bool is_hidden(Real bias) { return is_inf(bias) && sign_bit(bias); }

// The mask's element, before the slope. It is HIDDEN for a key that the query does not see.
Real bias_of(Sight sight, uint key) {
  if (key >= sight.end) return HIDDEN;
#if !MASKED
  return Real(0);
#elif mask_bool
  return load_mask(sight.mask_start + key * params.mask_steps.y) != 0u ? Real(0) : HIDDEN;
#else
  return Real(load_mask(sight.mask_start + key * params.mask_steps.y));
#endif
}

// A hidden key gives HIDDEN, even if its dot product is NaN.
Real logit_of(Real dot, Sight sight, Real bias) {
  Real score = dot * params.scale;
#if CAPPED
  Real decay = strict_exp(Real(-2) * abs(score));
  score = negated_if((Real(1) - decay) / (Real(1) + decay), sign_bit(score)) * params.softcap;
#endif
#if MASKED
  score += sight.slope * bias;
#endif
  return is_hidden(bias) ? HIDDEN : score;
}

// The factor that normalises weights which are relative to the logit `top`, and whose sum is `total`. It is 0
// for a row with no key.
Real share_of(Real top, Real total, uint head) {
  Real kept = Real(1);
#if SINKS
  Real sink = Real(load_sinks(locate_sink(head)));
  Real highest = max(top, sink);
  kept = strict_exp(top - highest);
  total = total * kept + strict_exp(sink - highest);
#endif
  return is_zero(total) ? Real(0) : strict_div(kept, total);
}
