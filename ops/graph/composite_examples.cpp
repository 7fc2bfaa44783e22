// Draws examples of a composite op. Each step's own generator draws an example, whose sizes are then changed
// to agree with the operands that earlier steps have decided.
#include <algorithm>
#include <map>
#include <utility>

#include "ops/graph/composite_steps.hpp"
#include "support/error.hpp"

namespace opgate::composite {
namespace {

constexpr int kTriesPerStep = 60;
constexpr int kTriesPerDType = 30;
constexpr int64_t kLargestExample = 1 << 18;

/// Replaces the sizes of a drawn example. Equal sizes are assumed to belong together.
class SizeMap {
 public:
  /// Aligns the two shapes at their last dims.
  void add(const Shape& drawn, const Shape& wanted, bool with_ones) {
    for (size_t back = 0; back < std::min(drawn.size(), wanted.size()); ++back) {
      const int64_t size = drawn[drawn.size() - 1 - back];
      if (size != 1 || with_ones) sizes_.emplace(size, wanted[wanted.size() - 1 - back]);
    }
  }

  void apply(Shape& shape) const {
    for (int64_t& size : shape) size = sizes_.contains(size) ? sizes_.at(size) : size;
  }

 private:
  std::map<int64_t, int64_t> sizes_;
};

class ExampleDrawer {
 public:
  ExampleDrawer(const Op& op, Random& random, DType dtype) : op_(op), random_(random), dtype_(dtype) {
    example_.inputs.resize(op.inputs.size());
  }

  std::optional<Example> draw() && {
    for (const Composite::Step& step : op_.definition->steps) {
      const DType dtype = data_dtype(step);
      if (!step.op->dtypes.contains(dtype)) return std::nullopt;
      int tries = 0;
      while (!add(step, step.op->generate(random_, dtype))) {
        if (++tries == kTriesPerStep) return std::nullopt;
      }
    }
    return std::move(example_);
  }

 private:
  /// Empty for an input that no step has read yet.
  std::optional<TensorType> type_of(const std::optional<Composite::Source>& source) const {
    if (!source) return std::nullopt;
    if (!source->step) return example_.inputs[source->index];
    const TensorDesc& desc = calls_[*source->step].outputs.at(source->index);
    return TensorType{desc.dtype, desc.shape};
  }

  DType data_dtype(const Composite::Step& step) const {
    for (size_t operand = 0; operand < step.inputs.size(); ++operand) {
      const std::optional<TensorType> type = type_of(step.inputs[operand]);
      if (type && step.op->input(operand).role == Role::data) return type->dtype;
    }
    return dtype_;
  }

  /// Sometimes returns a list that a later step fixes. If it holds sizes, the first input must have them.
  Shape later_sizes() {
    for (const Composite::Step& step : std::span(op_.definition->steps).subspan(1)) {
      for (const auto& [name, value] : step.attrs.entries()) {
        const auto* list = std::get_if<Shape>(&value);
        if (list != nullptr && random_.chance(0.5)) return *list;
      }
    }
    return {};
  }

  /// Changes the example's sizes and attributes to those that are already decided.
  void adapt(const Composite::Step& step, Example& drawn) {
    SizeMap sizes;
    const bool with_ones = random_.chance(0.5);
    for (size_t operand = 0; operand < step.inputs.size(); ++operand) {
      const std::optional<TensorType> known = type_of(step.inputs[operand]);
      if (known && drawn.inputs[operand]) sizes.add(drawn.inputs[operand]->shape, known->shape, with_ones);
    }
    if (calls_.empty() && !drawn.inputs.empty() && drawn.inputs[0])
      sizes.add(drawn.inputs[0]->shape, later_sizes(), true);
    // A list attribute may hold sizes, as `normalized_shape` does, or something else.
    const bool lists_hold_sizes = random_.chance(0.5);
    for (auto [name, value] : std::vector(drawn.attrs.entries())) {
      auto* list = std::get_if<Shape>(&value);
      if (list == nullptr || !lists_hold_sizes) continue;
      if (const auto* fixed = std::get_if<Shape>(&step.attrs.get(name))) sizes.add(*list, *fixed, true);
      sizes.apply(*list);
      drawn.attrs.set(name, value);
    }
    for (const auto& [name, value] : step.attrs.entries()) drawn.attrs.set(name, value);
    for (std::optional<TensorType>& input : drawn.inputs) {
      if (input) sizes.apply(input->shape);
    }
  }

  /// Returns false, and changes nothing, if the drawn example can't be made to fit.
  bool add(const Composite::Step& step, Example drawn) {
    drawn.inputs.resize(step.inputs.size());
    adapt(step, drawn);
    Example extended = example_;
    std::vector<std::optional<TensorDesc>> descs(step.inputs.size());
    for (size_t operand = 0; operand < descs.size(); ++operand) {
      const std::optional<Composite::Source>& source = step.inputs[operand];
      if (!source) continue;
      if (!source->step && !extended.inputs[source->index])
        extended.inputs[source->index] = drawn.inputs[operand];
      const std::optional<TensorType> type = source->step ? type_of(source) : extended.inputs[source->index];
      if (!type) return false;
      descs[operand] = {type->dtype, type->shape};
    }
    try {
      for (const std::optional<TensorDesc>& desc : descs) {
        if (desc) check_desc(*desc, false);
        if (desc && desc->numel() > kLargestExample) return false;
      }
      Call call = make_call(*step.op, drawn.attrs, std::move(descs));
      if (call.out().numel() > kLargestExample) return false;
      calls_.push_back(std::move(call));
    } catch (const Error&) {
      return false;
    }
    for (const auto& [name, value] : drawn.attrs.entries())
      extended.attrs.set(attr_name(calls_.size() - 1, name), value);
    example_ = std::move(extended);
    return true;
  }

  const Op& op_;
  Random& random_;
  DType dtype_;
  Example example_;
  std::vector<Call> calls_;  ///< Of the steps so far.
};

}  // namespace

Example draw_example(const Op& op, Random& random, DType dtype) {
  std::vector<DType> dtypes = op.dtypes.list();
  if (op.dtypes.contains(DType::f32)) dtypes.insert(dtypes.begin(), DType::f32);
  dtypes.insert(dtypes.begin(), dtype);
  for (const DType tried : dtypes) {
    for (int turn = 0; turn < kTriesPerDType; ++turn) {
      if (std::optional<Example> example = ExampleDrawer(op, random, tried).draw())
        return *std::move(example);
    }
  }
  fail("{}: no random shapes and dtypes were found that all of its nodes accept; write its cases in a file",
       op.name);
}

}  // namespace opgate::composite
