// Exported graphs call every convolution `aten.convolution`. The registry lists that name as an alias of
// conv2d.
#include <algorithm>
#include <utility>

#include "ops/graph/overloads.hpp"
#include "ops/graph/registry.hpp"
#include "support/error.hpp"
#include "support/text/strings.hpp"

namespace opgate {

void resolve_overload(NodeSpec& spec, const Graph& graph) {
  if (spec.op->name != "conv2d" || !spec.attrs.has("transposed")) return;
  const Attrs own = resolve_attrs(
      {{"transposed", AttrType::boolean}, {"output_padding", AttrType::integers, Shape{0}}},
      {{"transposed", spec.attrs.get("transposed")}, {"output_padding", spec.attrs.get("output_padding")}});
  const bool transposed = own.boolean("transposed");
  const std::optional<ValueId> weight = spec.inputs.size() > 1 ? spec.inputs[1] : std::nullopt;
  const bool one_dim = weight && graph.value(*weight).desc.rank() == 3;
  if (transposed && one_dim) fail("convolution: a transposed one must have two spatial dims; use unsqueeze");
  const Shape& extra = own.integers("output_padding");
  if (!transposed && std::ranges::count(extra, 0) < std::ssize(extra)) {
    fail("convolution: output_padding is {}, but must be 0 unless it is transposed", to_string(extra));
  }

  Attrs plain;
  for (const auto& [name, value] : spec.attrs.entries()) {
    if (name != "transposed" && (transposed || name != "output_padding")) plain.set(name, value);
  }
  spec.attrs = std::move(plain);
  if (transposed || one_dim) spec.op = &find_op(transposed ? "conv_transpose2d" : "conv1d");
}

bool may_mean(std::string_view name, const Op& op) {
  return op.name.starts_with("conv") && lowercase(name).find("convolution") != std::string::npos;
}

}  // namespace opgate
