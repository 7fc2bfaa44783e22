#include "harness/select/draw_case.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

Layout draw_order(Random& random, size_t rank) {
  Layout layout{.kind = LayoutKind::ordered, .order = std::vector<int64_t>(rank)};
  std::iota(layout.order.begin(), layout.order.end(), 0);
  for (size_t place = random.chance(0.5) ? rank : 0; place > 1; --place) {
    std::swap(layout.order[place - 1], layout.order[random.next() % place]);
  }
  layout.pad = random.pick({0, 1, 3, 4});
  layout.offset = random.pick({0, 0, 1, 4});
  return layout;
}

/// Draws strides with a step between elements and gaps between all dims. An input may also get strides of
/// zero.
Layout draw_strides(Random& random, const Shape& shape, bool written) {
  Layout layout{
      .kind = LayoutKind::strided, .strides = Strides(shape.size()), .offset = random.between(0, 2)};
  int64_t stride = random.between(1, 2);
  for (size_t dim = shape.size(); dim-- > 0;) {
    layout.strides[dim] = !written && random.chance(0.15) ? 0 : stride;
    stride = stride * std::max<int64_t>(shape[dim], 1) + random.between(0, 2);
  }
  return layout;
}

/// Permutes and pads the dims before the last, and keeps the blocks whole.
Layout draw_block_layout(Random& random, const TensorType& type) {
  Layout layout = draw_order(random, type.shape.size() - 1);
  layout.order.push_back(std::ssize(layout.order));
  layout.pad *= type.block_format->block_elements;
  layout.offset *= type.block_format->block_elements;
  return layout;
}

class CaseDrawer {
 public:
  CaseDrawer(Random& random, const CaseStyle& style)
      : random_(random),
        varies_(!style.plain && random.chance(0.6)),
        mixes_(!style.plain && random.chance(0.05)),
        fill_(draw_fill(random)) {}

  /// Adds an example's node. `first`, if given, is its first input.
  std::vector<ValueId> add(const Op& op, const Example& example, std::optional<ValueId> first = {}) {
    NodeSpec spec{.op = &op, .attrs = example.attrs};
    std::vector<std::optional<TensorDesc>> descs;
    for (const std::optional<TensorType>& type : mixes_ ? mixed_inputs(op, example, first) : example.inputs) {
      const Role role = op.input(descs.size()).role;
      const std::optional<ValueId> id =
          first && descs.empty() ? first
          : type ? std::optional(add_input(*type, role, needs_own_addresses(op, descs.size())))
                 : std::nullopt;
      spec.inputs.push_back(id);
      descs.push_back(id ? std::optional(case_.graph.value(*id).desc) : std::nullopt);
    }
    for (const TensorDesc& output : make_call(op, example.attrs, descs).outputs) {
      OutputRequest& request = spec.outputs.emplace_back();
      TensorType type{output.dtype, output.shape, output.block_format};
      if (mixes_ && is_float(output.dtype) && output.block_format == nullptr) {
        type = in_any_float_format(std::move(type));
        request.dtype = type.dtype;
        request.block_format = type.block_format;
      }
      if (varies_) request.layout = draw_layout(random_, type, true);
    }
    return case_.graph.add_node(std::move(spec));
  }

  /// Adds a cast of the value, and then a random op that reads the cast.
  std::vector<ValueId> chain(ValueId value) {
    const DType dtype = random_.pick(kAllDTypes.list());
    const Shape shape = case_.graph.value(value).desc.shape;
    std::vector<ValueId> cast =
        add(find_op("cast"), {{{"dtype", std::string(name(dtype))}}, {TensorType{}}}, value);
    for (int turn = 0; turn < 20; ++turn) {
      const Op& op = all_ops()[random_.next() % all_ops().size()];
      if (op.inputs.empty() || !op.dtypes.contains(dtype)) continue;
      Example example = op.generate(random_, dtype);
      for (std::optional<TensorType>& input : example.inputs) {
        if (input) input = TensorType{input->dtype, shape};
      }
      if (accepts(op, example, dtype)) return add(op, example, cast.front());
    }
    return cast;
  }

  Case finish(std::string id, const std::vector<ValueId>& outputs) && {
    case_.id = std::move(id);
    for (const ValueId output : outputs) case_.graph.add_output(output);
    case_.goldens.resize(outputs.size());
    return std::move(case_);
  }

 private:
  /// An op can continue a chain only if its first input is data, and its output is no larger than that input.
  static bool accepts(const Op& op, const Example& example, DType dtype) {
    const std::optional<TensorType>& first = example.inputs.front();
    if (op.inputs.front().role != Role::data || !first || first->dtype != dtype) return false;
    std::vector<std::optional<TensorDesc>> descs;
    descs.reserve(example.inputs.size());
    for (const std::optional<TensorType>& type : example.inputs) {
      descs.push_back(type ? std::optional(TensorDesc{type->dtype, type->shape}) : std::nullopt);
    }
    try {
      return make_call(op, example.attrs, descs).out().numel() <= numel(first->shape);
    } catch (const Error&) {
      return false;
    }
  }

  /// Any float dtype, or a block format whose blocks fit the shape.
  TensorType in_any_float_format(TensorType type) {
    const ElementFormat& format = element_formats()[random_.next() % element_formats().size()];
    const bool fits = format.scheme != nullptr && is_float(format.dtype) && !type.shape.empty() &&
                      type.shape.back() % format.block_elements == 0;
    return TensorType::in_format(fits ? format : format_of(random_.pick(kFloats.list())),
                                 std::move(type.shape));
  }

  /// The example's inputs in other float formats, if the op accepts those.
  std::vector<std::optional<TensorType>> mixed_inputs(const Op& op, const Example& example,
                                                      std::optional<ValueId> first) {
    std::vector<std::optional<TensorType>> types = example.inputs;
    std::vector<std::optional<TensorDesc>> descs(types.size());
    for (size_t input = 0; input < types.size(); ++input) {
      std::optional<TensorType>& type = types[input];
      if (first && input == 0) {
        descs[input] = case_.graph.value(*first).desc;
      } else if (type) {
        if (op.input(input).role == Role::data && is_float(type->dtype) && type->block_format == nullptr)
          type = in_any_float_format(std::move(*type));
        descs[input] = {type->dtype, type->shape, {}, type->block_format};
      }
    }
    try {
      make_call(op, example.attrs, std::move(descs));
    } catch (const Error&) {
      return example.inputs;
    }
    return types;
  }

  ValueId add_input(const TensorType& type, Role role, bool has_own_addresses) {
    case_.sources.push_back({.fill = fill_for(fill_, role, type.dtype)});
    const Layout layout = varies_ ? draw_layout(random_, type, has_own_addresses) : Layout{};
    return case_.graph.add_input(
        {fmt::format("in{}", case_.sources.size() - 1), {type.dtype, type.shape, layout, type.block_format}});
  }

  Random& random_;
  bool varies_;  ///< Whether the operands get random layouts.
  bool mixes_;   ///< Whether the operands get different float dtypes.
  Fill fill_;
  Case case_;
};

}  // namespace

Layout draw_layout(Random& random, const TensorType& type, bool written) {
  const double kind = random.unit();
  if (kind < 0.4) return {};
  if (type.block_format != nullptr) return type.shape.empty() ? Layout{} : draw_block_layout(random, type);
  if (kind < 0.5) return {.kind = random.pick({LayoutKind::transposed, LayoutKind::channels_last})};
  if (kind < 0.7 && !type.shape.empty()) return draw_order(random, type.shape.size());
  if (kind < 0.82 || type.shape.size() > 4 || size_of(type.dtype) > 4)
    return draw_strides(random, type.shape, written);
  return {.kind = random.pick(
              {LayoutKind::texture_width, LayoutKind::texture_height, LayoutKind::texture_channels})};
}

bool needs_own_addresses(const Op& op, size_t input) {
  return op.input(input).role == Role::index && !op.gathers;
}

Fill draw_fill(Random& random) {
  using Kind = Fill::Kind;
  return {.kind = random.pick({Kind::uniform, Kind::uniform, Kind::normal, Kind::wide, Kind::edges,
                               Kind::edges, Kind::exact})};
}

Fill fill_for(const Fill& fill, Role role, DType dtype) {
  const bool takes_any_fill = role == Role::data && (is_float(dtype) || fill.kind != Fill::Kind::normal);
  return takes_any_fill || fill.kind == Fill::Kind::exact ? fill : Fill{};
}

Case draw_case(const Op& op, std::string id, Random& random, const CaseStyle& style) {
  CaseDrawer drawer(random, style);
  const DType dtype = random.pick(op.dtypes.list());
  std::vector<ValueId> outputs = drawer.add(op, op.generate(random, dtype));
  if (style.chains && !style.plain && random.chance(0.1)) outputs = drawer.chain(outputs.front());
  return std::move(drawer).finish(std::move(id), outputs);
}

}  // namespace opgate
