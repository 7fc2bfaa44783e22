#include "ops/norm/affine.hpp"

#include "support/error.hpp"

namespace opgate::norm {
namespace {

TensorDesc parameter_desc(const Call& call, size_t input) {
  return call.has(input) ? call.in(input) : TensorDesc{call.in(0).dtype, {0}};
}

}  // namespace

void check_parameter_shapes(const Call& call, const Shape& shape, std::string_view source) {
  for (size_t input = 1; input < call.inputs.size(); ++input) {
    if (!call.has(input) || call.in(input).shape == shape) continue;
    fail("{} has the shape {}, but {} is {}", call.op->input(input).name, to_string(call.in(input).shape),
         source, to_string(shape));
  }
}

void check_channel_parameters(const Call& call) {
  const TensorDesc& x = call.in(0);
  if (x.rank() < 2)
    fail("the input has the shape {}, but it needs a batch and a channel dim", to_string(x.shape));
  check_parameter_shapes(call, {x.size(1)}, "the input's channel dim");
}

int64_t channel_size(const Call& call) { return numel(std::span(call.in(0).shape).subspan(2)); }

void bind_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input) {
  builder.bind(name, call.has(input) ? Binding::input(input) : Binding{}, parameter_desc(call, input));
}

void add_parameter(DispatchBuilder& builder, const std::string& name, const Call& call, size_t input,
                   Along along) {
  const TensorDesc& x = call.in(0);
  const TensorDesc desc = parameter_desc(call, input);
  View view = View::of(desc);
  if (call.has(input) && along == Along::trailing_dims) {
    view = View::of(desc, x.shape);
  } else if (call.has(input) && along == Along::channel_rows) {
    view = {{x.size(1), x.size(0) * channel_size(call)}, {view.strides[0], 0}, view.offset};
  } else if (call.has(input)) {
    view = {{x.size(0), x.size(1), channel_size(call)}, {0, view.strides[0], 0}, view.offset};
  }
  bind_parameter(builder, name, call, input);
  builder.view(desc, view);
}

void draw_parameters(Random& random, Example& example, const Shape& shape, size_t count) {
  const TensorType type{example.inputs[0]->dtype, shape};
  for (size_t drawn = 0; drawn < count; ++drawn) {
    example.inputs.push_back(random.chance(0.6) ? std::optional(type) : std::nullopt);
  }
  if (random.chance(0.5)) example.attrs.set("eps", random.pick({1e-12, 1e-6, 1e-3, 0.5}));
}

}  // namespace opgate::norm
