#include "ops/attention/records.hpp"

#include <algorithm>
#include <cmath>

#include "ops/attention/fills.hpp"
#include "ops/attention/reference.hpp"
#include "ops/attention/stages.hpp"
#include "support/error.hpp"

namespace opgate::attention {
namespace {

double attention_flops(const Call& call) {
  const Geometry g = geometry_of(call);
  // The first `rising` queries each see one key more than the query before. The others see all the keys.
  const auto rising = static_cast<double>(std::min(g.queries, g.keys - g.first_end));
  const double scores = rising * (static_cast<double>(g.first_end) + (rising - 1) / 2) +
                        (static_cast<double>(g.queries) - rising) * static_cast<double>(g.keys);
  return 2 * static_cast<double>(numel(g.batch)) * scores * static_cast<double>(g.depth + g.width);
}

}  // namespace

Op attention_op(std::string name) {
  Op op{.name = std::move(name), .family = "matrices"};
  op.dtypes = kFloats;
  op.bound = "that of scaled_dot_product_attention";
  op.stages = attention_stages();
  op.reference = attention_reference();
  op.exact_fill = fill_for_cache;
  op.flops = attention_flops;
  return op;
}

void check_lengths(const Call& call, int64_t slots) {
  const TensorDesc& q = call.in(query);
  const TensorDesc& k = call.in(key);
  const TensorDesc& v = call.in(value);
  if (q.size(-1) != k.size(-1)) {
    fail("query {} and key {} must have the same last size", to_string(q.shape), to_string(k.shape));
  }
  if (k.size(slots) != v.size(slots)) {
    fail("key {} and value {} must have the same number of rows", to_string(k.shape), to_string(v.shape));
  }
}

void check_cyclic_mask(const Call& call, size_t input, const Shape& scores) {
  const TensorDesc& desc = call.in(input);
  const std::string& label = call.op->input(input).name;
  if (!is_float(desc.dtype) && desc.dtype != DType::boolean) {
    fail("{} is {}, but it must be bool or a float", label, name(desc.dtype));
  }
  bool fits = desc.shape.size() <= scores.size();
  for (size_t back = 1; fits && back <= desc.shape.size(); ++back) {
    const int64_t own = desc.shape[desc.shape.size() - back];
    const int64_t whole = scores[scores.size() - back];
    fits = own == whole || own == 1 || (back > 2 && own > 0 && whole % own == 0);
  }
  if (fits) return;
  fail(
      "{} has shape {}, but the scores have shape {}: its last two sizes must be theirs or 1, and its other "
      "sizes must divide theirs",
      label, to_string(desc.shape), to_string(scores));
}

void check_logit_options(const Call& call, size_t mask_input, int64_t heads) {
  for (const char* attr : {"max_bias", "softcap"}) {
    const double given = call.attrs.real(attr);
    if (!(given >= 0) || std::isinf(given))
      fail("{} is {}, but it must be a positive number, or 0 for none", attr, given);
  }
  if (call.attrs.real("max_bias") != 0 && !(call.has(mask_input) && is_float(call.in(mask_input).dtype))) {
    fail("max_bias is {}, so there must be a float mask for ALiBi's slopes to multiply",
         call.attrs.real("max_bias"));
  }
  if (call.has(mask_input + 1) && call.in(mask_input + 1).shape != Shape{heads}) {
    fail("sinks has shape {}, but it must have one element for each of the {} heads",
         to_string(call.in(mask_input + 1).shape), heads);
  }
}

void draw_logit_options(Random& random, DType dtype, const Shape& scores, Example& example) {
  std::optional<TensorType> bias;
  if (random.chance(0.6)) {
    Shape shape = scores;
    for (size_t dim = 0; dim + 1 < shape.size(); ++dim) {
      const bool halves = dim + 2 < shape.size() && shape[dim] % 2 == 0;
      if (random.chance(0.4)) shape[dim] = halves && random.chance(0.6) ? shape[dim] / 2 : 1;
    }
    bias = TensorType{random.pick({DType::boolean, DType::f16, dtype, dtype}), shape};
    if (bias->dtype != DType::boolean && random.chance(0.5))
      example.attrs.set("max_bias", random.pick({8.0, 2.5}));
  }
  example.inputs.push_back(bias);
  if (random.chance(0.4))
    example.inputs.emplace_back(TensorType{dtype, {scores.size() > 2 ? scores.end()[-3] : 1}});
  if (random.chance(0.3)) example.attrs.set("softcap", random.pick({0.5, 10.0, 50.0}));
}

}  // namespace opgate::attention
