#include "harness/manifest/taken_formats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "harness/expression/syntax.hpp"
#include "harness/manifest/manifest.hpp"
#include "ops/graph/op.hpp"

namespace opgate::manifest {
namespace {

/// Whether a node is like `in1.storage == 'name'`, perhaps through lets.
bool asks_for_one_storage(const Syntax& node, const Manifest& manifest) {
  if (node.kind != Syntax::Kind::binary || node.word != "==") return false;
  bool has_storage = false;
  bool has_name = false;
  for (const Syntax& operand : node.operands) {
    const Syntax* side = &operand;
    while (side->kind == Syntax::Kind::name && manifest.lets.contains(side->word))
      side = &manifest.lets.at(side->word).syntax();
    const auto* text = std::get_if<std::string>(&side->literal);
    has_storage |= side->kind == Syntax::Kind::name && side->word.ends_with(".storage");
    has_name |= text != nullptr && !text->empty();
  }
  return has_storage && has_name;
}

}  // namespace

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
    if (!refuses && asks_for_one_storage(*node, manifest)) named_.insert(nullptr);
    if (node->kind != Syntax::Kind::name) continue;
    reads_dtype_attribute_ |= node->word.ends_with("attrs.dtype");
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
         (named_.empty() || named_.contains(&format) || find_format(format.name) == nullptr);
}

std::optional<TakenFormats::Refused> TakenFormats::refused_operand(const Call& call) const {
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const ElementFormat* format = call.has(index) ? call.in(index).block_format : nullptr;
    if (format == nullptr) continue;
    if (const std::string name = fmt::format("in{}", index); !takes(name, *format))
      return Refused{name, format};
  }
  const bool has_dtype_attribute = std::ranges::count(call.op->attrs, AttrType::dtype, &AttrSpec::type) > 0;
  for (size_t index = 0; index < call.outputs.size(); ++index) {
    const ElementFormat* format = call.out(index).block_format;
    if (format == nullptr) continue;
    const std::string name = fmt::format("out{}", index);
    if (takes(name, *format)) continue;
    // The op may take the output's format from an attribute, or from an input that it updates.
    const bool is_inferred =
        call.op->infer && make_call(*call.op, call.attrs, call.inputs).out(index).block_format == format;
    if (!is_inferred || (has_dtype_attribute && !(reads_dtype_attribute_ && named_.contains(format))))
      return Refused{name, format};
  }
  return std::nullopt;
}

}  // namespace opgate::manifest
