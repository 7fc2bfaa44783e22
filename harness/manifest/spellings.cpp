#include "harness/manifest/spellings.hpp"

#include <fmt/ranges.h>

#include "harness/expression/syntax.hpp"
#include "harness/manifest/scope.hpp"
#include "ops/graph/registry.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

/// The names and the strings that the operands of a comparison may evaluate to.
struct Comparands {
  std::set<std::string> names;  ///< Including the lets that were followed.
  std::set<std::string> strings;

  void add(const Syntax& node, const Manifest& manifest) {
    if (node.kind == Syntax::Kind::conditional) {
      add(node.operands[1], manifest);
      add(node.operands[2], manifest);
    } else if (const auto* text = std::get_if<std::string>(&node.literal)) {
      if (!text->empty()) strings.insert(*text);  // '' equals `none`.
    } else if (node.kind == Syntax::Kind::name && names.insert(node.word).second &&
               manifest.lets.contains(node.word)) {
      add(manifest.lets.at(node.word).syntax(), manifest);
    }
  }
};

/// For "in0.dtype" this is "dtype". It is empty for a name that is not an operand's property.
std::string operand_property(const std::string& name) {
  const size_t dot = name.find('.');
  return dot != std::string::npos && parse_operand(name.substr(0, dot)) ? name.substr(dot + 1) : "";
}

const ElementFormat* find_block_format(const std::string& text) {
  const ElementFormat* format = find_format(text);
  return format != nullptr && format->is_block() ? format : nullptr;
}

std::string attr_spelling(const std::string& variable, const std::string& text, const Manifest& manifest) {
  std::vector<std::string> choices;
  for (const Op* op : manifest.ops) {
    for (const AttrSpec& attr : op->attrs) {
      if (attr_variable(attr.name) != variable) continue;
      if (attr.type == AttrType::dtype) return std::string(parse_format(text).name);
      choices.insert(choices.end(), attr.choices.begin(), attr.choices.end());
    }
  }
  if (choices.empty() || manifest.is_custom()) return text;
  if (std::ranges::count(choices, lowercase(text)) > 0) return lowercase(text);
  fail("{} is never '{}': its values are {}{}", variable, text, fmt::join(choices, ", "),
       did_you_mean(text, choices));
}

/// The string that `variable` holds when it means `text`.
std::string spelling_for(const std::string& variable, const std::string& text, const Manifest& manifest) {
  const std::string property = operand_property(variable);
  if (property == "dtype") return std::string(name(parse_dtype(text)));
  if (property == "layout")
    return lowercase(text) == "strided" ? "strided" : std::string(name(parse_layout(text)));
  if (property == "storage") {
    // A case may also give its storage a name that opgate does not know.
    const ElementFormat* format = find_block_format(text);
    return format != nullptr ? std::string(format->name) : text;
  }
  if (variable == "op") return manifest.has_nodes ? text : find_op(text).name;
  return attr_spelling(variable, text, manifest);
}

/// A case file gives a block format as a tensor's dtype, but `.dtype` is the dtype of the decoded values. So
/// `in1.dtype == 'q8_0'` is rewritten to compare `in1.storage`.
void redirect_block_formats(Syntax& comparison, const Comparands& comparands) {
  if (comparands.strings.empty() || !std::ranges::all_of(comparands.strings, find_block_format)) return;
  for (Syntax& side : comparison.operands) {
    if (side.kind == Syntax::Kind::name && operand_property(side.word) == "dtype")
      side.word = side.word.substr(0, side.word.find('.')) + ".storage";
  }
}

Comparands comparands_of(const Syntax& comparison, const Manifest& manifest) {
  Comparands comparands;
  for (const Syntax& side : comparison.operands) comparands.add(side, manifest);
  return comparands;
}

}  // namespace

void resolve_spellings(Expression& expression, const Manifest& manifest) {
  expression.edit_nodes([&](Syntax& node) {
    if (node.kind != Syntax::Kind::binary || (node.word != "==" && node.word != "!=")) return;
    redirect_block_formats(node, comparands_of(node, manifest));
    const Comparands comparands = comparands_of(node, manifest);
    for (const std::string& variable : comparands.names) {
      if (manifest.lets.contains(variable)) continue;
      for (const std::string& text : comparands.strings) {
        std::string spelling = spelling_for(variable, text, manifest);
        if (spelling != text) node.spellings[text] = std::move(spelling);
      }
    }
  });
}

}  // namespace opgate::manifest
