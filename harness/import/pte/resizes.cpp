#include "harness/import/pte/resizes.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// The shapes of a method's dynamic inputs, by their positions.
using InputShapes = std::map<size_t, Shape>;

struct InputDim {
  size_t input;
  size_t dim;
  int64_t bound;
};

/// Most trials fail at one of the first nodes, so they are quick.
constexpr int kMostTrials = 1000;
/// Dims of unequal bounds are tried together in groups of up to this many.
constexpr int kLargestMixedGroup = 3;
constexpr size_t kMostDimsToCombine = 12;

/// Sizes for a dim, in the order in which they are tried. A dim may have to be a multiple of something.
std::vector<int64_t> middle_sizes(int64_t bound) {
  return {bound / 2 + 1, bound / 2, bound - 1, bound - 2, bound - 4, bound - 8, bound - 16, bound - 32};
}
std::vector<int64_t> small_sizes(int64_t bound) { return {1, 2, 3, 4, 8, bound / 8, bound / 4}; }

bool has_same_nodes(const Draft& first, const Draft& other) {
  const auto same_node = [](const Node& a, const Node& b) {
    return a.spec.op == b.spec.op && a.spec.inputs == b.spec.inputs && a.outputs == b.outputs;
  };
  const auto same_origin = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.values == b.second.values &&
           a.second.method_input == b.second.method_input &&
           a.second.region.value_or(Region{}).bytes.data() == b.second.region.value_or(Region{}).bytes.data();
  };
  return std::ranges::equal(first.graph().nodes(), other.graph().nodes(), same_node) &&
         std::ranges::equal(first.origins(), other.origins(), same_origin);
}

class ResizeSearch {
 public:
  ResizeSearch(const Method& method, const TraceInputs& inputs, const Draft& first)
      : method_(method), inputs_(inputs), first_(first), found_{first.graph()} {
    for (size_t input = 0; input < method.inputs.size(); ++input) {
      const std::optional<DeclaredTensor>& declared = method.values[method.inputs[input]].tensor;
      if (!declared || !declared->is_dynamic) continue;
      const Shape& bounds = bounds_[input] = declared->desc.shape;
      for (size_t dim = 0; dim < bounds.size(); ++dim) {
        if (bounds[dim] > 1) dims_.push_back({input, dim, bounds[dim]});
      }
    }
  }

  ResizableGraph run() && {
    if (dims_.empty()) return std::move(found_);
    // The bounds themselves may not be valid together, as for a position and a length.
    InputShapes start = bounds_;
    if (!traced(start)) {
      for (const auto& [input, shape] : inputs_.shapes) start[input] = shape;
    }
    InputShapes middle = start;
    std::vector<std::vector<InputDim>> groups;
    std::vector<bool> is_taken(dims_.size());
    for (const std::vector<size_t>& members : candidate_groups()) {
      if (std::ranges::any_of(members, [&](size_t member) { return is_taken[member]; })) continue;
      std::vector<InputDim> group;
      group.reserve(members.size());
      for (const size_t member : members) group.push_back(dims_[member]);
      if (!shrink(middle, group, middle_sizes, 2)) continue;
      groups.push_back(group);
      for (const size_t member : members) is_taken[member] = true;
    }
    InputShapes small = middle;
    for (const std::vector<InputDim>& group : groups) shrink(small, group, small_sizes, 1);
    // Growing after shrinking shows sizes that a kernel has kept from an earlier step.
    for (const InputShapes& shapes : {middle, small, start}) add_step(shapes);
    return std::move(found_);
  }

 private:
  /// Single dims, then the dims that share a bound, then other small groups.
  std::vector<std::vector<size_t>> candidate_groups() const {
    std::vector<std::vector<size_t>> groups;
    std::map<int64_t, std::vector<size_t>> by_bound;
    for (size_t index = 0; index < dims_.size(); ++index) {
      groups.push_back({index});
      by_bound[dims_[index].bound].push_back(index);
    }
    for (const auto& [bound, members] : by_bound) {
      if (members.size() > 1) groups.push_back(members);
    }
    const size_t count = std::min(dims_.size(), kMostDimsToCombine);
    for (int size = 2; size <= kLargestMixedGroup; ++size) {
      for (unsigned set = 0; set < 1U << count; ++set) {
        if (std::popcount(set) != size) continue;
        std::vector<size_t>& members = groups.emplace_back();
        for (size_t index = 0; index < count; ++index) {
          if ((set >> index & 1) != 0) members.push_back(index);
        }
      }
    }
    return groups;
  }

  /// Gives the group's dims the first of their sizes that the method accepts. Returns whether there was one.
  bool shrink(InputShapes& shapes, const std::vector<InputDim>& group, std::vector<int64_t> (*sizes)(int64_t),
              int64_t least) {
    for (size_t choice = 0; choice < sizes(0).size(); ++choice) {
      InputShapes trial = shapes;
      bool is_smaller = true;
      for (const InputDim& dim : group) {
        const int64_t size = sizes(dim.bound)[choice];
        // A size of 1 would pass for a fixed dim too, wherever that dim is broadcast.
        is_smaller =
            is_smaller && size >= std::min(least, dim.bound - 1) && size < shapes[dim.input][dim.dim];
        trial[dim.input][dim.dim] = size;
      }
      if (!is_smaller || ++trials_ > kMostTrials || !traced(trial)) continue;
      shapes = std::move(trial);
      return true;
    }
    return false;
  }

  std::optional<Graph> traced(const InputShapes& shapes) const {
    TraceInputs inputs = inputs_;
    for (const auto& [input, shape] : shapes) inputs.shapes[input] = shape;
    const Trace trace = trace_method(method_, inputs, true);
    if (!trace.untranslated.empty() || !has_same_nodes(first_, trace.draft)) return std::nullopt;
    return trace.draft.graph();
  }

  void add_step(const InputShapes& shapes) {
    const std::optional<Graph> wanted = traced(shapes);
    if (!wanted) return;
    Graph graph = found_.graph;
    Resize step;
    for (const ValueId id : graph.inputs()) {
      if (wanted->value(id).desc.shape != graph.value(id).desc.shape) step[id] = wanted->value(id).desc.shape;
    }
    if (std::ranges::count(found_.steps, step) > 0 || (step.empty() && found_.steps.empty())) return;
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      Attrs changed;
      for (const auto& [key, value] : wanted->nodes()[node].spec.attrs.entries()) {
        if (value != graph.nodes()[node].spec.attrs.get(key)) changed.set(key, value);
      }
      if (!changed.entries().empty() && !step.empty()) graph.set_resized_attrs(node, step, changed);
    }
    try {
      if (!std::ranges::equal(graph.resized(step).values(), wanted->values(), {}, &Value::desc, &Value::desc))
        return;
    } catch (const Error&) {
      return;
    }
    found_.graph = std::move(graph);
    found_.steps.push_back(std::move(step));
  }

  const Method& method_;
  const TraceInputs& inputs_;
  const Draft& first_;
  ResizableGraph found_;
  InputShapes bounds_;
  std::vector<InputDim> dims_;
  int trials_ = 0;
};

}  // namespace

ResizableGraph find_resizes(const Method& method, const TraceInputs& inputs, const Draft& first) {
  return ResizeSearch(method, inputs, first).run();
}

}  // namespace opgate::pte
