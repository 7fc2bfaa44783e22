#include "harness/verify/inputs.hpp"

#include <utility>

#include "ops/plan/kernel.hpp"
#include "ops/tensor/storage.hpp"
#include "support/error.hpp"

namespace opgate {

std::optional<std::vector<Tensor>> draw_stored_inputs(const Case& the_case, const Graph& graph,
                                                      const Draw& draw) {
  for (const Value& value : graph.values()) {
    const ElementFormat& format = value.desc.format();
    if (format.is_foreign() && !format.decodes())
      throw Unsupported(fmt::format("only a plugin that knows {} can decode it", format.name));
  }
  std::optional<std::vector<Tensor>> inputs = draw_inputs(the_case, graph, draw);
  for (size_t index = 0; inputs && index < inputs->size(); ++index) {
    const Value& value = graph.value(graph.inputs()[index]);
    if (value.desc.layout.kind != LayoutKind::strided || value.desc.format().is_opaque()) continue;
    Tensor& input = (*inputs)[index];
    Bytes storage(value.desc.storage_bytes());
    scatter(input, value.desc, storage);
    Tensor held = gather(value.desc, storage);
    if (the_case.sources[index].data && held != input) {
      fail("the data of {} gives different values to elements that its strides put at one address",
           value.name);
    }
    input = std::move(held);
  }
  return inputs;
}

}  // namespace opgate
