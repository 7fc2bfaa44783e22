#include "ops/language/rotation.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/plan/dispatch_builder.hpp"

namespace opgate::language {
namespace {

/// The view of the positions that gives one for each token. The other sections follow at `section_stride`.
View position_view(const Call& call, int64_t& section_stride) {
  View own = View::of(call.in(kPositions));
  section_stride = 0;
  if (sections_of(call) != Sections::none) {
    section_stride = own.strides.front();
    own.sizes.erase(own.sizes.begin());
    own.strides.erase(own.strides.begin());
  }
  const Shape tokens = token_shape(call);
  return {tokens, broadcast_strides(own.sizes, own.strides, tokens), own.offset};
}

void add_tables(DispatchBuilder& builder, const Call& call) {
  const Shape shape = table_shape(call);
  builder.define("TABLES")
      .tensor("cosines", Binding::input(kCosines), call.in(kCosines), View::of(call.in(kCosines), shape))
      .tensor("sines", Binding::input(kSines), call.in(kSines), View::of(call.in(kSines), shape))
      .u32(shape.back());
}

void add_angles(DispatchBuilder& builder, const Call& call) {
  const Attrs& attrs = call.attrs;
  int64_t section_stride = 0;
  builder.tensor("positions", Binding::input(kPositions), call.in(kPositions),
                 position_view(call, section_stride));
  // Without factors the input is bound again, and not read, so that both forms share a pipeline.
  const size_t factors = call.has(kFreqFactors) ? kFreqFactors : 0;
  builder.tensor("factors", Binding::input(factors), call.in(factors));
  Shape sections = attrs.has("sections") ? attrs.integers("sections") : Shape(4);
  for (const int64_t size : sections) builder.u32(size);

  const bool yarn = attrs.real("ext_factor") != 0;
  const auto [low, high] = yarn ? yarn_ramp_ends(attrs) : std::array<double, 2>{};
  const double magnitude = yarn ? 1 - 0.1 * std::log(attrs.real("freq_scale")) : 1;
  builder.u32(static_cast<int64_t>(sections_of(call)))
      .u32(section_stride)
      .u32(call.in(0).size(-2))
      .u32(call.has(kFreqFactors) ? 1 : 0)
      .f32(-2 * std::log(attrs.real("freq_base")) /
           static_cast<double>(std::max<int64_t>(attrs.integer("n_dims"), 1)))
      .f32(attrs.real("freq_scale"))
      .f32(attrs.real("ext_factor"))
      .f32(low)
      .f32(std::max(0.001, high - low))
      .f32(attrs.real("attn_factor") * magnitude)
      .f32(attrs.boolean("backward") ? -1 : 1);
}

Plan plan_rope(const Request& request) {
  const Call& call = request.call;
  const Pairing pairing = Pairing::of(call);
  DispatchBuilder builder("rope", "ops/language/rope.comp");
  builder.tensor("x", Binding::input(0), call.in(0)).tensor("y", Binding::output(), call.out());
  if (call.attrs.has("freq_base")) {
    add_angles(builder, call);
  } else {
    add_tables(builder, call);
  }
  builder.u32(call.in(0).size(-1)).u32(pairing.first).u32(pairing.pairs).u32(pairing.adjacent ? 1 : 0);
  return {{}, {builder.each_element(call.out())}};
}

}  // namespace

Pairing Pairing::of(const Call& call) {
  const std::string& mode = call.attrs.text("mode");
  const int64_t dims = call.attrs.integer("n_dims");
  return {call.attrs.has("n_offs") ? call.attrs.integer("n_offs") : 0, mode == "vision" ? dims : dims / 2,
          mode == "normal"};
}

Sections sections_of(const Call& call) {
  const std::string& mode = call.attrs.text("mode");
  if (mode == "mrope") return Sections::consecutive;
  if (mode == "imrope") return Sections::interleaved;
  return mode == "vision" ? Sections::restarting : Sections::none;
}

Shape token_shape(const Call& call) { return {call.in(0).shape.begin(), call.in(0).shape.end() - 2}; }

Shape table_shape(const Call& call) {
  Shape shape = call.in(0).shape;
  shape.back() = call.in(kCosines).size(-1);
  return shape;
}

std::array<double, 2> yarn_ramp_ends(const Attrs& attrs, double nudge) {
  const auto dims = static_cast<double>(attrs.integer("n_dims"));
  // The pair that makes this many turns within the original context.
  const auto pair_with = [&](double turns) {
    const double wavelength =
        static_cast<double>(attrs.integer("n_ctx_orig")) / (2 * std::numbers::pi * turns);
    const double pair = dims * std::log(wavelength) / (2 * std::log(attrs.real("freq_base")));
    return std::isfinite(pair) ? pair + nudge * (std::abs(pair) + dims) : -1.0;
  };
  return {std::max(0.0, std::floor(pair_with(attrs.real("beta_fast")))),
          std::min(dims - 1, std::ceil(pair_with(attrs.real("beta_slow"))))};
}

Kernel rope_kernel() { return {.name = "rope", .plan = plan_rope, .images = true, .mixed_floats = true}; }

}  // namespace opgate::language
