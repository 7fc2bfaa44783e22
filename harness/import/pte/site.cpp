#include "harness/import/pte/site.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

/// The outputs that the node would have if nothing were asked of them.
Call inferred(const Draft& draft, NodeSpec spec) {
  Graph graph;
  for (std::optional<ValueId>& input : spec.inputs) {
    if (input) input = graph.add_input({.desc = draft.desc(*input)});
  }
  graph.add_node(std::move(spec));
  return graph.nodes().front().call;
}

}  // namespace

double real_of(const Held& held) {
  if (const auto* real = std::get_if<double>(&held.plain)) return *real;
  if (const auto* integer = std::get_if<int64_t>(&held.plain)) return static_cast<double>(*integer);
  if (const auto* truth = std::get_if<bool>(&held.plain)) return *truth ? 1 : 0;
  fail("an argument that must be a number is not");
}

int64_t integer_of(const Held& held) {
  if (const auto* integer = std::get_if<int64_t>(&held.plain)) return *integer;
  const double real = real_of(held);
  if (!(std::abs(real) < 0x1p63) || real != std::trunc(real))
    fail("an argument that must be an integer is {}", real);
  return static_cast<int64_t>(real);
}

ValueId tensor_of(const Held& held, Draft& draft) {
  if (held.value) return *held.value;
  if (!held.constant) fail("an argument that must be a tensor is not");
  return draft.add_constant(*held.constant);
}

AttrValue plain_of(const Held& held) {
  if (held.is_tensor()) fail("an argument that must not be a tensor is one");
  if (!held.list) return held.plain;
  Shape integers;
  for (const Held& member : *held.list) integers.push_back(integer_of(member));
  return integers;
}

const Held& Site::arg(size_t index) const {
  static const Held kAbsent;
  return index < args.size() ? args[index] : kAbsent;
}

Shape Site::integers(size_t index) const {
  const AttrValue value = plain_of(arg(index));
  const auto* list = std::get_if<Shape>(&value);
  return list != nullptr ? *list : Shape{integer(index)};
}

std::optional<ValueId> Site::optional_tensor(size_t index) const {
  return has(index) ? std::optional(tensor(index)) : std::nullopt;
}

Inputs Site::tensors(size_t index) const {
  const std::optional<std::vector<Held>>& list = arg(index).list;
  if (!list) fail("an argument that must be a list of tensors is not");
  Inputs values;
  for (const Held& member : *list)
    values.push_back(member.is_none() ? std::nullopt : std::optional(tensor_of(member, draft)));
  return values;
}

TensorDesc Site::desc(size_t index) const {
  const std::optional<DeclaredTensor>& constant = arg(index).constant;
  return constant ? constant->desc : draft.desc(tensor(index));
}

ValueId Site::tensor_or_number(const Held& held, DType dtype) const {
  if (held.is_tensor()) return tensor_of(held, draft);
  if (held.is_computed) {
    const AttrValue number = is_float(dtype) ? AttrValue{real_of(held)} : AttrValue{integer_of(held)};
    return draft.add("scalar_tensor", {}, {{"s", number}, {"dtype", std::string(name(dtype))}});
  }
  Tensor number(dtype, {});
  if (is_float(dtype)) {
    number.set_real(0, real_of(held));
  } else {
    number.set_integer(0,
                       dtype == DType::boolean ? static_cast<int64_t>(real_of(held) != 0) : integer_of(held));
  }
  return draft.add_constant(std::move(number));
}

const DeclaredTensor& Site::output(size_t index) const {
  if (index >= declared.size() || !declared[index]->tensor) fail("its result {} is not a tensor", index);
  const DeclaredTensor& tensor = *declared[index]->tensor;
  if (!tensor.problem.empty()) fail("{}", tensor.problem);
  return tensor;
}

ValueId Site::step(std::string_view name, Inputs inputs, Attrs attrs) const {
  const TensorDesc result = inferred(draft, {&find_op(name), attrs, inputs}).outputs.at(0);
  const Layout layout = fitting_layout(output().desc.layout, result.dtype, result.shape.size());
  return draft.add(name, std::move(inputs), std::move(attrs), layout);
}

std::vector<ValueId> Site::finish(std::string_view name, Inputs inputs, Attrs attrs, size_t first) {
  NodeSpec spec{&find_op(name), std::move(attrs), std::move(inputs)};
  const Call call = inferred(draft, spec);
  const size_t count = std::min(call.outputs.size(), declared.size() - std::min(first, declared.size()));
  for (size_t index = 0; index < count; ++index) {
    const DeclaredTensor& wanted = output(first + index);
    const DType dtype = wanted.desc.dtype;
    const TensorDesc& natural = call.out(index);
    const bool may_ask = (is_float(dtype) && is_float(natural.dtype)) ||
                         (dtype == DType::i32 && call.op->output(index).role == Role::index);
    OutputRequest& request = spec.outputs.emplace_back();
    if (dtype != natural.dtype && may_ask) request.dtype = dtype;
    const bool is_final = dtype == natural.dtype || may_ask;
    if (is_final) request.layout = fitting_layout(wanted.desc.layout, dtype, natural.shape.size());
    spec.output_names.push_back(is_final ? wanted.name : "");
  }
  // Further outputs, such as an updated cache, keep the kind of storage of the first.
  for (size_t index = count; count > 0 && index < call.outputs.size(); ++index) {
    const TensorDesc& extra = call.out(index);
    spec.outputs.push_back(
        {.layout = fitting_layout(spec.outputs[0].layout, extra.dtype, extra.shape.size())});
  }
  std::vector<ValueId> outputs = draft.add_node(std::move(spec));
  for (size_t index = 0; index < count; ++index)
    give({.value = draft.convert(outputs[index], output(first + index))}, first + index);
  return outputs;
}

void Site::give(Held result, size_t index) {
  if (index >= results.size()) fail("it has only {} results", results.size());
  results[index] = std::move(result);
}

}  // namespace opgate::pte
