#include "harness/manifest/guess.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "backends/shader/checks.hpp"
#include "harness/manifest/scope.hpp"

namespace opgate::manifest {
namespace {

using shader::Descriptor;

std::string lower_case(std::string word) {
  for (char& c : word) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return word;
}

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool names_attr(const std::string& member, const AttrSpec& attr) {
  return member == attr.name || (member == "epsilon" && attr.name == "eps");
}

bool holds_tensor(const Descriptor& descriptor) {
  if (!descriptor.used || descriptor.set != 0) return false;
  return descriptor.is_image() || (descriptor.is_buffer() && descriptor.block.scalars.empty());
}

/// The higher, the likelier it is to be an output.
int output_odds(const Descriptor& descriptor) {
  const std::string name = lower_case(descriptor.name);
  const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
  return 4 * descriptor.writable + 2 * !descriptor.readable +
         std::ranges::any_of(std::array{"out", "dst", "res"}, is_in_name);
}

}  // namespace

Guesser::Guesser(const Op& op, const shader::ShaderInterface& shader, DType dtype)
    : op_(op), shader_(shader), dtype_(dtype) {
  std::vector<shader::Block> blocks{shader.push_constants.value_or(shader::Block())};
  for (const Descriptor& descriptor : shader.descriptors) blocks.push_back(descriptor.block);
  for (const shader::Block& block : blocks) {
    for (const shader::Scalar& scalar : block.scalars) members_.insert(lower_case(scalar.name));
  }
  on_images_ = std::ranges::any_of(shader.descriptors, &Descriptor::is_image);
  by_rows_ = std::ranges::any_of(
      op.attrs, [](const AttrSpec& attr) { return is_one_of(attr.name, {"dim", "normalized_shape"}); });
  is_product_ = !by_rows_ && members_.contains("k") && members_.contains("n");
  assign_operands();
}

void Guesser::assign_operands() {
  std::vector<const Descriptor*> tensors;
  for (const Descriptor& descriptor : shader_.descriptors) {
    if (holds_tensor(descriptor)) tensors.push_back(&descriptor);
  }
  std::vector<const Descriptor*> outputs(tensors.rbegin(), tensors.rend());
  std::ranges::stable_sort(outputs, std::greater(),
                           [](const Descriptor* descriptor) { return output_odds(*descriptor); });
  std::erase_if(outputs, [](const Descriptor* descriptor) { return !descriptor->writable; });
  outputs.resize(std::min(outputs.size(), op_.outputs.size()));

  size_t input = 0;
  size_t output = 0;
  for (const Descriptor* descriptor : tensors) {
    if (std::ranges::count(outputs, descriptor) > 0) {
      operands_[descriptor->binding] = fmt::format("out{}", output++);
    } else if (descriptor->readable && (op_.variadic || input < op_.inputs.size())) {
      operands_[descriptor->binding] = fmt::format("in{}", input++);
    }
  }
}

std::optional<std::string> Guesser::member(const shader::Scalar& scalar) const {
  const std::string name = lower_case(scalar.name);
  for (const AttrSpec& attr : op_.attrs) {
    if (names_attr(name, attr)) return "attrs." + attr.name;
  }
  if (scalar.kind == shader::ScalarKind::floating) return std::nullopt;
  if (is_product_ && name == "m") return "out0.shape[-2]";
  if (is_product_ && name == "n") return "out0.shape[-1]";
  if (is_one_of(name, {"k", "cols", "ncols", "n_cols", "num_cols", "columns", "width"}))
    return "in0.shape[-1]";
  if (is_one_of(name, {"m", "rows", "nrows", "n_rows", "num_rows"})) return "in0.numel / in0.shape[-1]";
  if (is_one_of(name, {"n", "size", "len", "length"})) return by_rows_ ? "in0.shape[-1]" : "out0.numel";
  if (is_one_of(name, {"numel", "ne", "count", "total", "elements", "num_elements"})) return "out0.numel";
  return std::nullopt;
}

std::vector<std::string> Guesser::workgroups() const {
  std::array<int64_t, 3> size = shader_.workgroup;
  if (numel(size) == 1 && shader_.specialization.contains(0)) size[0] = kUsualWorkgroup;
  const auto groups = [&](std::string_view items, size_t axis) {
    return fmt::format("ceil_div({}, {})", items, size[axis]);
  };
  if (on_images_)
    return {groups("out0.extent[0]", 0), groups("out0.extent[1]", 1), groups("out0.extent[2]", 2)};
  if (size[1] > 1) return {groups("out0.shape[-1]", 0), groups("out0.shape[-2]", 1), "1"};
  if (!by_rows_) return {groups("out0.numel", 0), "1", "1"};
  const std::string rows = "in0.numel / in0.shape[-1]";
  const bool group_a_row = shader_.shared_bytes > 0 || (!members_.empty() && members_.size() < 2);
  return {group_a_row ? rows : groups(rows, 0), "1", "1"};
}

std::vector<std::string> Guesser::operand_terms() const {
  std::vector<std::string> terms;
  size_t inputs = 0;
  for (const Descriptor& descriptor : shader_.descriptors) {
    if (!holds_tensor(descriptor) || !operands_.contains(descriptor.binding)) continue;
    const std::string& operand = operands_.at(descriptor.binding);
    const Binding binding = *parse_operand(operand);
    const bool is_input = binding.kind == Binding::Kind::input;
    inputs += is_input ? 1 : 0;
    const Role role = (is_input ? op_.input(binding.index) : op_.outputs[binding.index]).role;
    DType dtype = role == Role::index ? DType::i32 : role == Role::flag ? DType::boolean : dtype_;
    for (const DType other : {DType::f32, DType::f16, DType::i32, DType::u32}) {
      if (descriptor.format == shader::texel_format(other)) dtype = other;
    }
    terms.push_back(fmt::format("{}.dtype == '{}'", operand, name(dtype)));
    if (on_images_)
      terms.push_back(operand + (descriptor.is_image() ? ".layout == 'texture_channels'" : ".contiguous"));
    const bool may_broadcast = is_input && op_.inputs.size() > 1 && !by_rows_ && !is_product_;
    if (may_broadcast) terms.push_back(operand + ".shape == out0.shape");
  }
  if (op_.variadic || inputs < op_.inputs.size()) terms.push_back(fmt::format("inputs == {}", inputs));
  if (!on_images_) terms.emplace_back("contiguous");
  terms.emplace_back("in0.numel > 0");
  return terms;
}

/// An attribute that the shader is not given must be the one that it presumably assumes.
std::vector<std::string> Guesser::attr_terms() const {
  std::vector<std::string> terms;
  for (const AttrSpec& attr : op_.attrs) {
    if (std::ranges::any_of(members_, [&](const std::string& member) { return names_attr(member, attr); }))
      continue;
    if (attr.name == "dim") {
      terms.emplace_back("attrs.dim == in0.rank - 1");
    } else if (attr.name == "normalized_shape") {
      terms.emplace_back("len(attrs.normalized_shape) == 1");
    } else if (attr.fallback && attr.type != AttrType::dtype && attr.type != AttrType::integers &&
               attr.type != AttrType::reals) {
      const Datum value = attr_datum(*attr.fallback);
      const char* quote = std::holds_alternative<std::string>(value) ? "'" : "";
      terms.push_back(fmt::format("attrs.{} == {}{}{}", attr.name, quote, to_text(value), quote));
    }
  }
  return terms;
}

std::string Guesser::when() const {
  std::vector<std::string> terms = operand_terms();
  for (std::string& term : attr_terms()) terms.push_back(std::move(term));
  return fmt::to_string(fmt::join(terms, " && "));
}

}  // namespace opgate::manifest
