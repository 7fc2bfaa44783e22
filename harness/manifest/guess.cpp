#include "harness/manifest/guess.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "backends/shader/checks.hpp"
#include "harness/manifest/scope.hpp"
#include "support/text/strings.hpp"

namespace opgate::manifest {
namespace {

using shader::Descriptor;

/// In lower case, and without `_`.
std::string plain_name(const std::string& name) {
  std::string plain = lowercase(name);
  std::erase(plain, '_');
  return plain;
}

/// The expression for a member that holds this attribute, or one item of it, as `stride_h` and `pad.x` do.
std::optional<std::string> attr_in_member(const std::string& member, const AttrSpec& attr) {
  static const std::multimap<std::string, std::string> kOtherNames{
      {"eps", "epsilon"}, {"padding", "pad"},   {"padding", "p"},           {"stride", "s"},
      {"dilation", "d"},  {"kernel_size", "k"}, {"kernel_size", "kernel"},  {"kernel_size", "ksize"},
      {"min", "lo"},      {"max", "hi"},        {"min_val", "min"},         {"max_val", "max"},
      {"min", "minval"},  {"max", "maxval"},    {"negative_slope", "slope"}};
  // An attribute that holds a word can't be passed as a number.
  if (attr.type == AttrType::text || attr.type == AttrType::dtype) return std::nullopt;
  std::vector<std::string> names{plain_name(attr.name)};
  for (auto [at, end] = kOtherNames.equal_range(attr.name); at != end; ++at) names.push_back(at->second);
  const bool is_list = attr.type == AttrType::integers || attr.type == AttrType::reals;
  for (const std::string& name : names) {
    if (!member.starts_with(name)) continue;
    const std::string suffix = member.substr(name.size());
    if (suffix.empty()) return "attrs." + attr.name + (is_list ? "[0]" : "");
    if (is_list && (suffix == "h" || suffix == "y" || suffix == ".y")) return "attrs." + attr.name + "[0]";
    if (is_list && (suffix == "w" || suffix == "x" || suffix == ".x")) return "attrs." + attr.name + "[-1]";
  }
  return std::nullopt;
}

bool holds_tensor(const Descriptor& descriptor) {
  if (!descriptor.used || descriptor.set != 0) return false;
  return descriptor.is_image() || (descriptor.is_buffer() && descriptor.block.scalars.empty());
}

/// A higher number means that the descriptor is more likely an output.
int output_odds(const Descriptor& descriptor) {
  const std::string name = lowercase(descriptor.name);
  const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
  return 4 * descriptor.writable + 2 * !descriptor.readable +
         std::ranges::any_of(std::array{"out", "dst", "res"}, is_in_name);
}

}  // namespace

Guesser::Guesser(const Op& op, const shader::ShaderInterface& shader, DType dtype)
    : op_(op), shader_(shader), dtype_(dtype), usual_(conventions_of(op)) {
  std::ranges::copy_if(shader.descriptors, std::back_inserter(tensors_), holds_tensor);
  if (shader.push_constants) add_block(*shader.push_constants);
  for (const Descriptor& descriptor : shader.descriptors) add_block(descriptor.block);
  on_images_ = std::ranges::any_of(shader.descriptors, &Descriptor::is_image);
  assign_operands();
}

void Guesser::add_block(const shader::Block& block) {
  for (const shader::Scalar& scalar : block.scalars) {
    if (!scalar.pointer) {
      members_.insert(plain_name(scalar.name));
      continue;
    }
    const uint32_t binding = UINT32_MAX - static_cast<uint32_t>(pointers_.size());
    pointers_[&scalar] = binding;
    tensors_.push_back({.name = scalar.name,
                        .binding = binding,
                        .kind = shader::DescriptorKind::storage_buffer,
                        .writable = true});
  }
}

std::optional<std::string> Guesser::pointee(const shader::Scalar& pointer) const {
  const auto operand = operands_.find(pointers_.at(&pointer));
  return operand == operands_.end() ? std::nullopt : std::optional(operand->second);
}

void Guesser::assign_operands() {
  std::vector<const Descriptor*> tensors;
  tensors.reserve(tensors_.size());
  for (const Descriptor& descriptor : tensors_) tensors.push_back(&descriptor);
  std::vector<const Descriptor*> outputs(tensors.rbegin(), tensors.rend());
  std::ranges::stable_sort(outputs, std::greater(),
                           [](const Descriptor* descriptor) { return output_odds(*descriptor); });
  std::erase_if(outputs, [](const Descriptor* descriptor) { return !descriptor->writable; });
  outputs.resize(std::min(outputs.size(), op_.outputs.size()));

  // Optional inputs get only the tensors that the required inputs do not need.
  auto spare =
      std::ssize(tensors) - std::ssize(outputs) - std::ranges::count(op_.inputs, false, &Operand::optional);
  size_t input = 0;
  size_t output = 0;
  for (const Descriptor* descriptor : tensors) {
    if (std::ranges::count(outputs, descriptor) > 0) {
      operands_[descriptor->binding] = fmt::format("out{}", output++);
    } else if (descriptor->readable) {
      while (!op_.variadic && input < op_.inputs.size() && op_.inputs[input].optional && spare-- <= 0)
        ++input;
      if (op_.variadic || input < op_.inputs.size())
        operands_[descriptor->binding] = fmt::format("in{}", input++);
    }
  }
}

bool Guesser::binds(const std::string& operand) const {
  return std::ranges::any_of(operands_, [&](const auto& bound) { return bound.second == operand; });
}

std::optional<std::string> Guesser::member(const shader::Scalar& scalar) const {
  const std::string name = plain_name(scalar.name);
  std::optional<std::string> usual = usual_.parameter(name);
  // `scale` has a default that the shader must be given. `dim` is more often a size than the attribute.
  if (usual && (name == "scale" || name == "dim")) return usual;
  for (const AttrSpec& attr : op_.attrs) {
    if (std::optional<std::string> value = attr_in_member(name, attr)) return value;
  }
  return scalar.kind == shader::ScalarKind::floating ? std::nullopt : usual;
}

std::vector<std::string> Guesser::workgroups() const {
  std::array<int64_t, 3> size = shader_.workgroup;
  if (numel(size) == 1 && shader_.specialization.contains(0)) size[0] = kUsualWorkgroup;
  const auto groups = [&](std::string_view items, size_t axis) {
    return size[axis] == 1 ? std::string(items) : fmt::format("ceil_div({}, {})", items, size[axis]);
  };
  if (on_images_)
    return {groups("out0.extent[0]", 0), groups("out0.extent[1]", 1), groups("out0.extent[2]", 2)};
  if (size[1] > 1)
    return {groups(usual_.columns, 0), groups(usual_.rows, 1),
            usual_.planes.empty() ? "1" : groups(usual_.planes, 2)};
  // Invocations that share memory or use subgroups probably work on one item together. So do those that are
  // not told the number of rows.
  const bool cooperate =
      shader_.shared_bytes > 0 ||
      std::ranges::count(shader_.capabilities, spv::Capability::GroupNonUniformArithmetic) > 0;
  const bool group_per_item =
      usual_.items_are_rows ? cooperate || members_.size() == 1 : cooperate && op_.family == "matrices";
  return {group_per_item ? usual_.items : groups(usual_.items, 0), "1", "1"};
}

std::vector<std::string> Guesser::operand_terms() const {
  std::vector<std::string> terms;
  size_t inputs = 0;
  for (const Descriptor& descriptor : tensors_) {
    if (!operands_.contains(descriptor.binding)) continue;
    const std::string& operand = operands_.at(descriptor.binding);
    const Binding binding = *parse_operand(operand);
    const bool is_input = binding.kind == Binding::Kind::input;
    inputs += is_input ? 1 : 0;
    DType dtype = (is_input ? usual_input_dtype : usual_output_dtype)(op_, binding.index, dtype_);
    for (const DType other : {DType::f32, DType::f16, DType::i32, DType::u32}) {
      if (descriptor.format == shader::texel_format(other)) dtype = other;
    }
    terms.push_back(fmt::format("{}.dtype == '{}'", operand, name(dtype)));
    if (on_images_)
      terms.push_back(operand + (descriptor.is_image() ? ".layout == 'texture_channels'" : ".contiguous"));
  }
  if (op_.variadic || inputs < op_.inputs.size()) terms.push_back(fmt::format("inputs == {}", inputs));
  if (!on_images_) terms.emplace_back("contiguous");
  terms.emplace_back(op_.inputs.empty() ? "out0.numel > 0" : "in0.numel > 0");
  if (op_.family == "matrices" || op_.family == "windows" || op_.family == "movement" ||
      op_.family == "indexing" || op_.name == "topk")
    terms.emplace_back("out0.numel > 0");
  for (const std::string& term : usual_.terms) {
    if (!term.starts_with("in") || binds(term.substr(0, term.find('.')))) terms.push_back(term);
  }
  return terms;
}

std::vector<std::string> Guesser::attr_terms() const {
  std::vector<std::string> terms;
  for (const AttrSpec& attr : op_.attrs) {
    const std::string variable = "attrs." + attr.name;
    std::set<std::string> uses;  // How the members read the attribute.
    for (const std::string& name : members_) {
      const std::string value = member({.name = name}).value_or("");
      if (value == variable || value.starts_with(variable + "[") || value.starts_with(variable + " "))
        uses.insert(value);
    }
    if (uses.empty()) {
      for (std::string& term : assumed_attr_terms(op_, attr, dtype_)) terms.push_back(std::move(term));
    } else if (attr.fallback == kNone && (uses.contains(variable) || uses.contains(variable + "[0]"))) {
      terms.push_back(variable + " != none");
    }
    // One number stands for the whole list.
    if (uses.size() == 1 && uses.contains(variable + "[0]"))
      terms.push_back(fmt::format("{0}[0] == {0}[-1]", variable));
  }
  return terms;
}

std::string Guesser::when() const {
  std::vector<std::string> terms = operand_terms();
  for (std::string& term : attr_terms()) terms.push_back(std::move(term));
  return fmt::to_string(fmt::join(terms, " && "));
}

}  // namespace opgate::manifest
