#include "harness/select/sketch_formats.hpp"

#include <algorithm>

#include "ops/tensor/blocks.hpp"

namespace opgate::steering {
namespace {

const AttrSpec* dtype_attribute(const Op& op) {
  const auto found = std::ranges::find(op.attrs, AttrType::dtype, &AttrSpec::type);
  return found == op.attrs.end() ? nullptr : &*found;
}

void round_last_size(int64_t size, const ElementFormat* format, Sketch& sketch) {
  if (format == nullptr || size % format->block_elements == 0) return;
  for (std::optional<TensorDesc>& input : sketch.inputs) {
    if (!input || input->size(-1) != size) continue;
    if (input->shape.empty()) input->shape.push_back(1);
    input->shape.back() = round_up(size, format->block_elements);
  }
}

}  // namespace

void change_block_format(const manifest::Wish& wish, const Binding& operand, Random& random, Sketch& sketch) {
  const auto* wanted = std::get_if<std::string>(&wish.wanted);
  const auto* actual = std::get_if<std::string>(&wish.actual);
  const ElementFormat* format = wanted != nullptr ? find_format(*wanted) : nullptr;
  const bool loses = format == nullptr && actual != nullptr && !actual->empty();
  if (format == nullptr && !loses) format = random.pick(weight_formats());
  if (format != nullptr && !format->is_block()) return;
  const DType dtype = format != nullptr ? format->dtype : DType::f32;
  if (operand.kind == Binding::Kind::input) {
    TensorDesc& input = sketch.inputs.at(operand.index).value();
    input = {dtype, input.shape, {}, format};
  } else if (const AttrSpec* attr = dtype_attribute(*sketch.op); attr != nullptr && !attr->fallback) {
    sketch.attrs.set(attr->name, std::string(format != nullptr ? format->name : name(dtype)));
    std::ranges::fill(sketch.outputs, OutputRequest{});
  } else if (operand.index < sketch.outputs.size()) {
    sketch.outputs[operand.index] = {.dtype = dtype, .block_format = format};
  }
}

void make_whole_blocks(const Call& call, Sketch& sketch) {
  for (const std::optional<TensorDesc>& input : sketch.inputs) {
    if (input) round_last_size(input->size(-1), input->block_format, sketch);
  }
  for (size_t output = 0; output < std::min(sketch.outputs.size(), call.outputs.size()); ++output)
    round_last_size(call.out(output).size(-1), sketch.outputs[output].block_format, sketch);
  if (const AttrSpec* attr = dtype_attribute(*sketch.op)) {
    if (const auto* text = std::get_if<std::string>(&sketch.attrs.get(attr->name)))
      round_last_size(call.out().size(-1), find_format(*text), sketch);
  }
}

}  // namespace opgate::steering
