#include "harness/select/steer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/python/function.hpp"
#include "harness/manifest/planning.hpp"
#include "harness/select/draw_case.hpp"
#include "harness/select/sketch.hpp"

namespace opgate {
namespace steering {
namespace {

constexpr int kRestarts = 40;
constexpr int kDrawsPerStart = 6;
constexpr int kStepsWithoutProgress = 60;
/// Enough for a product of 4,096 by 4,096 matrices.
constexpr int64_t kMostElements = int64_t{1} << 27;
constexpr double kMostFlops = 0x1p38;

int64_t element_count(const Call& call) {
  int64_t elements = 0;
  for (const std::optional<TensorDesc>& input : call.inputs)
    elements += input ? input->storage_elements() : 0;
  for (const TensorDesc& output : call.outputs) elements += output.storage_elements();
  return elements;
}

/// Whether the sizes that two inputs share in `before` are still equal in `after`, so that nothing new is
/// broadcast. Sizes of 1 count only at the same place from the end.
bool keeps_equal_sizes(const Call& before, const Call& after) {
  struct Size {
    size_t input, from_end;
    int64_t was, is;
  };
  std::vector<Size> sizes;
  for (size_t input = 0; input < before.inputs.size(); ++input) {
    if (!before.has(input)) continue;
    const Shape& was = before.in(input).shape;
    const Shape& is = after.in(input).shape;
    if (was.size() != is.size()) return false;
    for (size_t dim = 0; dim < was.size(); ++dim)
      sizes.push_back({input, was.size() - dim, was[dim], is[dim]});
  }
  return std::ranges::none_of(sizes, [&](const Size& a) {
    return std::ranges::any_of(sizes, [&](const Size& b) {
      return a.input != b.input && a.was == b.was && (a.was > 1 || a.from_end == b.from_end) && a.is != b.is;
    });
  });
}

/// A valid sketch, and what keeps the manifest from accepting it.
struct Trial {
  Sketch sketch;
  Call call;
  std::vector<manifest::UnmetCondition> conditions;
  std::vector<manifest::Wish> wishes;  ///< For the rules other than `when`.

  size_t distance() const { return conditions.size() + wishes.size(); }
};

class Search {
 public:
  Search(const manifest::Manifest& kernel, const Op& op, Random& random, const SteerOptions& options)
      : kernel_(kernel), op_(op), random_(random), options_(options) {
    if (!kernel.when) return;
    const std::vector<std::string> strings = manifest::Contents(*kernel.when, kernel).strings;
    for (const DType dtype : op.dtypes.list()) {
      if (std::ranges::count(strings, name(dtype)) > 0) named_dtypes_.push_back(dtype);
    }
  }

  std::optional<Trial> run() {
    for (int turn = 0; turn < kRestarts; ++turn) {
      std::optional<Trial> trial = start();
      if (!trial) continue;
      if (original_ == nullptr) approach(*trial);
      if (trial->distance() > 0) continue;
      if (kernel_.function && !kernel_.function->objections(trial->call).empty()) continue;
      const bool is_large = !reduce(*trial);
      if (element_count(trial->call) > kMostElements || flop_count(trial->call) > kMostFlops) continue;
      if (options_.one_size > 0 && !stretch(*trial)) return std::nullopt;
      if (is_large) grow(*trial);
      if (options_.varies_layouts) vary_layouts(*trial);
      return trial;
    }
    return std::nullopt;
  }

 private:
  std::optional<Trial> judge(Sketch sketch) {
    std::optional<Call> call = call_of(sketch);
    if (!call || overrides_dtype_attr(sketch, *call)) return std::nullopt;
    if (original_ != nullptr && !keeps_equal_sizes(original_->call, *call)) return std::nullopt;
    // A value that the input can't hold is dropped, so the condition on it stays unmet.
    std::erase_if(sketch.values,
                  [&](const auto& value) { return !can_hold(*call, value.first, value.second); });
    Trial trial{std::move(sketch), *std::move(call)};
    manifest::Scope scope(kernel_, trial.call, trial.sketch.values, &options_.device);
    trial.conditions = manifest::unmet_conditions(kernel_, scope, random_);
    if (const auto refused = kernel_.formats.refused_operand(trial.call))
      trial.wishes.push_back(
          {.name = refused->name + ".storage", .actual = std::string(refused->format->name)});
    for (const auto& [output, input] : kernel_.contract.alias) {
      if (manifest::can_alias(scope, output, input)) continue;
      const std::string property = random_.pick<std::string>({"shape", "shape", "layout", "dtype"});
      const std::string wanted = fmt::format("out{}.{}", output, property);
      trial.wishes.push_back(
          {.name = fmt::format("in{}.{}", input, property), .wanted = scope.lookup()(wanted)});
    }
    for (size_t input = 0; input < trial.call.inputs.size(); ++input) {
      if (trial.call.has(input) && trial.call.in(input).numel() == 0)
        trial.wishes.push_back({.name = fmt::format("in{}.shape", input), .actual = int64_t{0}});
    }
    if (trial.call.out().numel() == 0) trial.wishes.push_back({.name = "out0.shape", .actual = int64_t{0}});
    return trial;
  }

  /// A case may ask for a sum in f64 and store it as f32. PyTorch can't, so manifests do not expect such a
  /// case.
  static bool overrides_dtype_attr(Sketch sketch, const Call& call) {
    const auto is_optional_dtype = [](const AttrSpec& attr) { return attr.name == "dtype" && attr.fallback; };
    if (std::ranges::none_of(call.op->attrs, is_optional_dtype)) return false;
    const auto* asked = std::get_if<std::string>(&call.attrs.get("dtype"));
    if (asked == nullptr || *asked == call.out().format().name) return false;
    // In some ops, the attribute is not the dtype of the output.
    sketch.outputs.front() = {};
    const std::optional<Call> natural = call_of(sketch);
    return natural && *asked == natural->out().format().name;
  }

  static bool can_hold(const Call& call, size_t input, const manifest::Number& number) {
    if (!call.has(input) || call.in(input).numel() != 1) return false;
    const DType dtype = call.in(input).dtype;
    const double value = manifest::as_real(manifest::to_datum(number));
    const Domain domain = input_domain(call, input);
    if (domain.required && (value < domain.min || value > domain.max)) return false;
    const auto* integer = std::get_if<int64_t>(&number);
    return is_float(dtype) || (integer != nullptr && wrap_integer(dtype, *integer) == *integer);
  }

  /// The best of a few examples from the op's generator.
  std::optional<Trial> start() {
    if (!options_.like.empty()) {
      original_ = &options_.like[random_.next() % options_.like.size()];
      return judge(sketch_of(*original_));
    }
    const bool takes_named = !named_dtypes_.empty() && random_.chance(0.8);
    const DType dtype = random_.pick(takes_named ? named_dtypes_ : op_.dtypes.list());
    std::optional<Trial> best;
    for (int turn = 0; turn < kDrawsPerStart && !(best && best->distance() == 0); ++turn) {
      std::optional<Trial> trial = judge(draw_sketch(op_, dtype, random_));
      if (trial && (!best || trial->distance() < best->distance())) best = std::move(trial);
    }
    return best;
  }

  manifest::Wish draw_wish(const Trial& trial) {
    const size_t index = random_.next() % trial.distance();
    if (index >= trial.conditions.size()) return trial.wishes[index - trial.conditions.size()];
    manifest::Scope scope(kernel_, trial.call, trial.sketch.values, &options_.device);
    return manifest::draw_wish(trial.conditions[index], kernel_, scope, random_);
  }

  /// Some conditions need several changes, so a change that gains nothing is sometimes kept too.
  void approach(Trial& trial) {
    for (int idle = 0; idle < kStepsWithoutProgress && trial.distance() > 0; ++idle) {
      const manifest::Wish wish = draw_wish(trial);
      if (wish.name.empty()) continue;
      Sketch sketch = trial.sketch;
      apply_wish(wish, trial.call, random_, sketch);
      std::optional<Trial> next = judge(std::move(sketch));
      if (!next || next->distance() > trial.distance()) continue;
      if (next->distance() < trial.distance()) {
        idle = 0;
      } else if (random_.chance(work_of(next->call) > work_of(trial.call) ? 0.7 : 0.3)) {
        continue;
      }
      trial = *std::move(next);
    }
  }

  /// Returns whether the case is now as small as the options ask.
  bool reduce(Trial& trial) {
    const auto aim = static_cast<double>(options_.elements);
    for (int idle = 0; idle < kStepsWithoutProgress && work_of(trial.call) > aim; ++idle) {
      Sketch sketch = trial.sketch;
      reduce_a_size(work_of(trial.call) / aim, random_, sketch);
      std::optional<Trial> next = judge(std::move(sketch));
      if (!next || next->distance() > 0 || work_of(next->call) >= work_of(trial.call)) continue;
      trial = *std::move(next);
      idle = 0;
    }
    return work_of(trial.call) <= aim;
  }

  /// The smallest case of a tuned kernel is often a single tile, which hides the bugs between tiles.
  void grow(Trial& trial) {
    constexpr double kMostGrownWork = 0x1p24;
    int steps = options_.growth_steps;
    for (int turn = 0; turn < kStepsWithoutProgress && steps > 0; ++turn) {
      Sketch sketch = trial.sketch;
      multiply_a_size(random_, sketch);
      std::optional<Trial> next = judge(std::move(sketch));
      if (!next || next->distance() > 0 || work_of(next->call) > kMostGrownWork) continue;
      trial = *std::move(next);
      --steps;
    }
  }

  /// Returns false if no size can be `one_size` in a case that is still cheap.
  bool stretch(Trial& trial) {
    const double most_work = std::max(0x1p23, 5 * static_cast<double>(options_.one_size));
    constexpr size_t kTriesForEachDim = 3;  // The sizes that change with it are chosen at random.
    for (size_t turn = 0; turn < kStepsWithoutProgress; ++turn) {
      Sketch sketch = trial.sketch;
      set_a_size(options_.first_dim + turn / kTriesForEachDim, options_.one_size, random_, sketch);
      std::optional<Trial> next = judge(std::move(sketch));
      if (!next || next->distance() > 0 || work_of(next->call) > most_work) continue;
      trial = *std::move(next);
      return true;
    }
    return false;
  }

  /// Explicit strides fit only one shape, so this comes last.
  void vary_layouts(Trial& trial) {
    const size_t inputs = trial.call.inputs.size();
    for (size_t operand = 0; operand < inputs + trial.call.outputs.size(); ++operand) {
      const bool written = operand >= inputs;
      if (!written && !trial.call.has(operand)) continue;
      const TensorDesc& desc = written ? trial.call.out(operand - inputs) : trial.call.in(operand);
      Sketch sketch = trial.sketch;
      Layout& layout =
          written ? sketch.outputs[operand - inputs].layout : sketch.inputs[operand].value().layout;
      layout = draw_layout(random_, {desc.dtype, desc.shape, desc.block_format},
                           written || needs_own_addresses(op_, operand));
      std::optional<Trial> next = judge(std::move(sketch));
      if (next && next->distance() == 0 && element_count(next->call) <= kMostElements)
        trial = *std::move(next);
    }
  }

  const manifest::Manifest& kernel_;
  const Op& op_;
  Random& random_;
  const SteerOptions& options_;
  const Node* original_ = nullptr;   ///< The node of `like` that this start resembles.
  std::vector<DType> named_dtypes_;  ///< The op's dtypes that `when` mentions.
};

Source source_for(const Trial& trial, size_t input, const Fill& fill) {
  const TensorDesc& desc = trial.call.in(input);
  if (const auto value = trial.sketch.values.find(input); value != trial.sketch.values.end()) {
    Tensor data(desc.dtype, desc.shape);
    data.set_real(0, manifest::as_real(manifest::to_datum(value->second)));
    return {.data = std::move(data)};
  }
  return {.fill = fill_for(fill, trial.call.op->input(input).role, desc.dtype)};
}

}  // namespace
}  // namespace steering

std::optional<Case> steer_case(const manifest::Manifest& kernel, const Op& op, Random& random,
                               const SteerOptions& options) {
  const std::optional<steering::Trial> trial = steering::Search(kernel, op, random, options).run();
  if (!trial) return std::nullopt;
  Case found;
  NodeSpec spec{.op = &op, .outputs = trial->sketch.outputs};
  for (const auto& [name, value] : trial->sketch.attrs.entries()) {
    if (value != kNone) spec.attrs.set(name, value);
  }
  spec.inputs.resize(trial->call.inputs.size());
  for (size_t input = 0; input < spec.inputs.size(); ++input) {
    if (!trial->call.has(input)) continue;
    spec.inputs[input] = found.graph.add_input({fmt::format("in{}", input), trial->call.in(input)});
    found.sources.push_back(steering::source_for(*trial, input, options.fill));
  }
  for (const ValueId output : found.graph.add_node(std::move(spec))) found.graph.add_output(output);
  found.goldens.resize(found.graph.outputs().size());
  return found;
}

double work_of(const Call& call) {
  constexpr double kFlopsPerElement = 128;
  return static_cast<double>(steering::element_count(call)) + flop_count(call) / kFlopsPerElement;
}

}  // namespace opgate
