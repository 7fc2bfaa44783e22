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
  const int64_t dims = inputs.size() > 1 && inputs[1] ? std::clamp<int64_t>(inputs[1]->rank() - 2, 1, 3) : 2;
  const Attrs own = resolve_attrs(
      {{"transposed", AttrType::boolean}, {"output_padding", AttrType::integers, Shape{0}}},
      {{"transposed", attrs.get("transposed")}, {"output_padding", attrs.get("output_padding")}});
  const bool transposed = own.boolean("transposed");
  const Shape& extra = own.integers("output_padding");
  if (!transposed && std::ranges::count(extra, 0) < std::ssize(extra)) {
    fail("convolution: output_padding is {}, but must be 0 unless it is transposed", to_string(extra));
  }

  Attrs plain;
  for (const auto& [name, value] : attrs.entries()) {
    if (name != "transposed" && (transposed || name != "output_padding")) plain.set(name, value);
  }
  attrs = std::move(plain);
  return fmt::format("conv{}{}d", transposed ? "_transpose" : "", dims);
}

}  // namespace

Overload convolution_overload() {
  return {"convolution",
          {"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"},
          resolve_convolution};
}

}  // namespace opgate::window
