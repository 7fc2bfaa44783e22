// Exported graphs call every convolution `aten.convolution`. The registry lists that name as an alias of
// conv2d.
#include <algorithm>
#include <utility>

#include "ops/window/conv.hpp"
#include "support/error.hpp"

namespace opgate::window {
namespace {

std::string resolve_convolution(Attrs& attrs, std::span<const std::optional<TensorDesc>> inputs) {
  if (!attrs.has("transposed")) return "conv2d";
  const Attrs own = resolve_attrs(
      {{"transposed", AttrType::boolean}, {"output_padding", AttrType::integers, Shape{0}}},
      {{"transposed", attrs.get("transposed")}, {"output_padding", attrs.get("output_padding")}});
  const bool transposed = own.boolean("transposed");
  const bool one_dim = inputs.size() > 1 && inputs[1] && inputs[1]->rank() == 3;
  if (transposed && one_dim)
    fail("convolution: a transposed convolution must have two spatial dims; use unsqueeze");
  const Shape& extra = own.integers("output_padding");
  if (!transposed && std::ranges::count(extra, 0) < std::ssize(extra)) {
    fail("convolution: output_padding is {}, but must be 0 unless it is transposed", to_string(extra));
  }

  Attrs plain;
  for (const auto& [name, value] : attrs.entries()) {
    if (name != "transposed" && (transposed || name != "output_padding")) plain.set(name, value);
  }
  attrs = std::move(plain);
  return transposed ? "conv_transpose2d" : one_dim ? "conv1d" : "conv2d";
}

}  // namespace

Overload convolution_overload() {
  return {"convolution", {"conv1d", "conv2d", "conv_transpose2d"}, resolve_convolution};
}

}  // namespace opgate::window
