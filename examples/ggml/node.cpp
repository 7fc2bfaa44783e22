#include "node.hpp"

#include <algorithm>
#include <span>

ggml_type type_of(const OpgateValue& value, const OpgateMemory& memory) {
  if (memory.format != nullptr) return *static_cast<const ggml_type*>(memory.format->context);
  static const std::map<std::pair<int, int>, ggml_type> kTypes{
      {{kDLFloat, 16}, GGML_TYPE_F16}, {{kDLBfloat, 16}, GGML_TYPE_BF16}, {{kDLFloat, 32}, GGML_TYPE_F32},
      {{kDLFloat, 64}, GGML_TYPE_F64}, {{kDLInt, 8}, GGML_TYPE_I8},       {{kDLInt, 16}, GGML_TYPE_I16},
      {{kDLInt, 32}, GGML_TYPE_I32},   {{kDLInt, 64}, GGML_TYPE_I64}};
  const auto found = kTypes.find({value.tensor.dtype.code, value.tensor.dtype.bits});
  require(found != kTypes.end(), "unsigned integers or bools");
  return found->second;
}

bool Node::is_set(std::string_view attr) const {
  return std::ranges::any_of(std::span(given.attrs, given.attr_count), [&](const OpgateAttr& own) {
    return attr == own.name && own.kind != OPGATE_ATTR_NONE;
  });
}

Dims Node::integers(std::string_view attr) const {
  if (!is_set(attr)) return {};
  const OpgateAttr& own = find(attr);
  return {own.integers, own.integers + own.count};
}

const OpgateAttr& Node::find(std::string_view attr) const {
  for (const OpgateAttr& own : std::span(given.attrs, given.attr_count)) {
    if (attr == own.name && own.kind != OPGATE_ATTR_NONE) return own;
  }
  throw std::logic_error(std::string(given.op) + " has no attribute " + std::string(attr));
}

View combine(Node& node, decltype(&ggml_add) op, const View& left, const View& right) {
  const Builder& builder = node.builder;
  const auto operand = [&](const View& view) {
    return builder.tensor(builder.dense_rows(builder.as(GGML_TYPE_F32, view)).with_rank(GGML_MAX_DIMS));
  };
  return View::of(op(node.context(), operand(left), operand(right))).reshaped(left.shape);
}

View scaled(Node& node, const View& view, float factor) {
  if (factor == 1) return view;
  ggml_tensor* source = node.builder.tensor(node.builder.dense_f32(view));
  return View::of(ggml_scale(node.context(), source, factor)).reshaped(view.shape);
}
