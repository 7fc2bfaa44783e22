#include "harness/verify/shrink/draft.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate::shrinking {
namespace {

/// Cuts a tensor down to a smaller shape, keeping its start or its end. The shape may have fewer leading
/// dims.
Tensor cropped(const Tensor& tensor, const TensorDesc& desc, bool keeps_end) {
  const Shape& shape = desc.shape;
  const Shape& from = tensor.shape();
  if (shape == from) return tensor;
  Shape corner(from.size() - shape.size(), 1);
  corner.insert(corner.end(), shape.begin(), shape.end());
  const Strides strides = dense_strides(from);
  int64_t offset = 0;
  for (size_t dim = 0; dim < from.size(); ++dim) {
    if (corner[dim] > from[dim]) fail("given data can't grow");
    if (keeps_end) offset += (from[dim] - corner[dim]) * strides[dim];
  }
  if (!tensor.blocks().empty()) {
    const TensorDesc view{desc.dtype,
                          corner,
                          {.kind = LayoutKind::strided, .strides = strides, .offset = offset},
                          desc.block_format};
    const Tensor part = gather(view, tensor.blocks());
    return from_blocks(desc.format(), shape, {part.blocks().begin(), part.blocks().end()});
  }
  Tensor result(tensor.dtype(), shape);
  Walker walker(corner, strides, offset);
  for (int64_t index = 0; index < result.numel(); ++index, walker.next())
    result.set_bits(index, tensor.bits(walker.address()));
  return result;
}

}  // namespace

Draft::Draft(const Case& from) : base(from), outputs(from.graph.outputs()) {
  for (const ValueId id : from.graph.inputs()) inputs.push_back(from.graph.value(id).desc);
  for (const Node& node : from.graph.nodes()) {
    nodes.push_back(node.spec);
    if (!node.call.op->infer) continue;
    for (OutputRequest& request : nodes.back().outputs) request.shape.reset();
  }
}

Case Draft::build() const {
  const Graph& old = base.graph;
  // Only what the outputs depend on is kept.
  std::vector<bool> needed(old.values().size());
  std::vector<bool> kept(nodes.size());
  for (const ValueId output : outputs) needed[output] = true;
  for (size_t node = nodes.size(); node-- > 0;) {
    kept[node] = std::ranges::any_of(old.nodes()[node].outputs, [&](ValueId id) { return needed[id]; });
    for (const std::optional<ValueId> input : nodes[node].inputs) {
      if (input && kept[node]) needed[*input] = true;
    }
  }

  Case built = base;
  built.graph = {};
  built.sources.clear();
  std::map<ValueId, ValueId> ids;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const ValueId id = old.inputs()[index];
    if (!needed[id]) continue;
    ids[id] = built.graph.add_input({old.value(id).name, inputs[index], old.value(id).kind});
    Source& source = built.sources.emplace_back(base.sources[index]);
    if (source.data) source.data = cropped(*source.data, inputs[index], keeps_end);
  }
  const auto renamed = [&](const Resize& resize) {
    Resize shapes;
    for (const auto& [id, shape] : resize) {
      if (ids.contains(id)) shapes[ids[id]] = shape;
    }
    return shapes;
  };
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (!kept[node]) continue;
    NodeSpec spec = nodes[node];
    spec.resized_attrs.clear();
    for (const auto& [resize, attrs] : nodes[node].resized_attrs) {
      if (const Resize shapes = renamed(resize); !shapes.empty()) spec.resized_attrs[shapes] = attrs;
    }
    for (std::optional<ValueId>& input : spec.inputs) {
      if (input) input = ids.at(*input);
    }
    const std::vector<ValueId>& was = old.nodes()[node].outputs;
    const std::vector<ValueId> is = built.graph.add_node(std::move(spec));
    if (is.size() != was.size()) fail("the number of outputs has changed");
    for (size_t output = 0; output < is.size(); ++output) ids[was[output]] = is[output];
  }
  for (const ValueId output : outputs) built.graph.add_output(ids.at(output));
  built.goldens.resize(outputs.size());
  for (Resize& resize : built.resizes) resize = renamed(resize);
  return built;
}

}  // namespace opgate::shrinking
