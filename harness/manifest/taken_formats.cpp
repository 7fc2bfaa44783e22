#include "harness/manifest/taken_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "harness/manifest/manifest.hpp"
#include "harness/manifest/syntax.hpp"
#include "ops/graph/op.hpp"

namespace opgate::manifest {

TakenFormats::TakenFormats(const Manifest& manifest) {
  if (!manifest.when) return;
  // Each node comes with whether it stands in a comparison by `!=`, which names a format to refuse it.
  std::vector<std::pair<const Syntax*, bool>> pending{{&manifest.when->syntax(), false}};
  std::set<std::string> followed;
  while (!pending.empty()) {
    const auto [node, refuses] = pending.back();
    pending.pop_back();
    for (const Syntax& operand : node->operands)
      pending.emplace_back(&operand, refuses || node->word == "!=");
    if (const auto* text = std::get_if<std::string>(&node->literal); text != nullptr && !refuses) {
      const ElementFormat* format = find_format(*text);
      if (format != nullptr && format->is_block()) named_.insert(format);
    }
    if (node->kind != Syntax::Kind::name) continue;
    reads_dtype_attribute_ |= node->word == "dtype" || node->word.ends_with("attrs.dtype");
    if (manifest.lets.contains(node->word)) {
      if (followed.insert(node->word).second)
        pending.emplace_back(&manifest.lets.at(node->word).syntax(), refuses);
    } else if (node->word.ends_with(".storage") && !node->word.starts_with("attrs.")) {
      operands_.insert(node->word.substr(0, node->word.find('.')));
    }
  }
}

bool TakenFormats::takes(const std::string& operand, const ElementFormat& format) const {
  if (format.is_opaque()) return !operands_.empty();
  return operands_.contains(operand) &&
         (named_.empty() || names(format) || find_format(format.name) == nullptr);
}

std::optional<std::string> TakenFormats::objection(const Call& call) const {
  const auto rule = [](const std::string& operand, const ElementFormat& format) {
    return fmt::format(
        "the rule that a case with storage needs a \"when\" that reads it, as {}.storage == '{}' does",
        operand, format.name);
  };
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const ElementFormat* format = call.has(index) ? call.in(index).block_format : nullptr;
    if (format != nullptr && !takes(fmt::format("in{}", index), *format))
      return rule(fmt::format("in{}", index), *format);
  }
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    const ElementFormat* format = call.out(index).block_format;
    if (format == nullptr || takes(fmt::format("out{}", index), *format)) continue;
    // The op may decide the output's format, from an attribute or from an input that it updates.
    const bool is_inferred =
        call.op->infer && make_call(*call.op, call.attrs, call.inputs).out(index).block_format == format;
    const bool is_attribute = std::ranges::any_of(
        call.op->attrs, [](const AttrSpec& spec) { return spec.type == AttrType::dtype; });
    if (!is_inferred || (is_attribute && !(reads_dtype_attribute_ && names(*format))))
      return rule(fmt::format("out{}", index), *format);
  }
  return std::nullopt;
}

}  // namespace opgate::manifest
