#include "ops/graph/uses.hpp"
#include "ops/graph/composite.hpp"

#include <algorithm>

namespace opgate {

Role Use::role() const {
  return call != nullptr && call->op->reference ? call->op->input(operand).role : Role::data;
}

std::vector<Use> find_uses(const Graph& graph) {
  if (has_composites(graph)) {
    const auto inlined = std::make_shared<const Graph>(inline_composites(graph));
    std::vector<Use> uses = find_uses(*inlined);
    for (Use& use : uses) use.inlined = inlined;
    return uses;
  }
  std::vector<Use> of_value(graph.values().size());
  for (size_t index = 0; index < graph.nodes().size(); ++index) {
    const Node& node = graph.nodes()[index];
    for (size_t operand = 0; operand < node.spec.inputs.size(); ++operand) {
      const std::optional<ValueId> id = node.spec.inputs[operand];
      if (!id || graph.value(*id).kind == Value::Kind::computed) continue;
      const Domain domain = input_domain(node.call, operand);
      Use& use = of_value[*id];
      if (use.call == nullptr || (domain.required && !use.domain.required)) {
        use = {&node.call, index, operand, domain};
      } else if (domain.required) {
        use.domain.min = std::max(use.domain.min, domain.min);
        use.domain.max = std::min(use.domain.max, domain.max);
      }
    }
  }
  std::vector<Use> uses;
  uses.reserve(graph.inputs().size());
  for (const ValueId id : graph.inputs()) uses.push_back(of_value[id]);
  return uses;
}

}  // namespace opgate
