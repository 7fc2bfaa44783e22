#include <fmt/ranges.h>

#include <algorithm>
#include <memory>

#include "harness/cli/command.hpp"
#include "harness/manifest/scope.hpp"
#include "ops/graph/registry.hpp"
#include "support/files/files.hpp"

namespace opgate {
namespace {

template <class Range, class Text>
std::string comma_list(const Range& items, const Text& text) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ", ") + std::string(text(item));
  return list;
}

std::string operands_text(const Op& op) {
  const auto text = [](const Operand& operand) { return operand.name + (operand.optional ? "?" : ""); };
  return fmt::format("{}{} -> {}", comma_list(op.inputs, text), op.variadic ? "..." : "",
                     comma_list(op.outputs, text));
}

std::string attr_text(const AttrSpec& attr) {
  if (!attr.fallback) return attr.name;
  if (const auto* flag = std::get_if<bool>(&*attr.fallback)) return fmt::format("{}={}", attr.name, *flag);
  const manifest::Datum value = manifest::attr_datum(*attr.fallback);
  const std::string text = manifest::to_text(value);
  if (std::holds_alternative<manifest::List>(value)) return fmt::format("{}=[{}]", attr.name, text);
  return fmt::format("{}={}", attr.name,
                     std::holds_alternative<std::string>(value) ? '"' + text + '"' : text);
}

std::string dtypes_text(const Op& op) {
  if (op.dtypes == kAllDTypes) return "all";
  if (op.dtypes == kNumbers) return "all but bool";
  return comma_list(op.dtypes.list(), [](DType dtype) { return name(dtype); });
}

std::string kernels_text(const Op& op) {
  return comma_list(op.kernels, [](const Kernel& kernel) { return kernel.name; });
}

std::string layouts_text(const Op& op) {
  return std::ranges::any_of(op.kernels, &Kernel::images) ? "strided, textures"
                                                          : "strided; textures by conversion";
}

std::string markdown_cell(const std::string& text) {
  std::string cell;
  for (const char c : text) {
    if (std::string_view("|*_<[\\").find(c) != std::string_view::npos) cell += '\\';
    cell += c;
  }
  return cell;
}

std::string markdown_row(const Op& op) {
  std::vector<std::string> cells{operands_text(op), comma_list(op.attrs, attr_text),
                                 dtypes_text(op),   layouts_text(op),
                                 kernels_text(op),  op.bound};
  std::ranges::transform(cells, cells.begin(), markdown_cell);
  return fmt::format("| `{}` | {} |\n", op.name, fmt::join(cells, " | "));
}

std::string family_heading(const std::string& family, bool markdown) {
  if (!markdown) return family + "\n";
  return fmt::format(
      "## {}\n\n| op | operands | attributes | dtypes | layouts | kernels | bound |\n"
      "| --- | --- | --- | --- | --- | --- | --- |\n",
      family);
}

std::string op_line(const Op& op) {
  return fmt::format("  {:<20} {}{}{}  [{}]  kernels: {}\n", op.name, operands_text(op),
                     op.attrs.empty() ? "" : "; ", comma_list(op.attrs, attr_text), dtypes_text(op),
                     kernels_text(op));
}

std::string op_details(const Op& op) {
  return fmt::format(
      "{}\n  operands:   {}\n  attributes: {}\n  dtypes:     {}\n  layouts:    {}\n  kernels:    {}\n  "
      "bound:      {}\n",
      op.name, operands_text(op), comma_list(op.attrs, attr_text), dtypes_text(op), layouts_text(op),
      kernels_text(op), op.bound);
}

/// Groups the ops by family. The families are in the order of their first ops.
std::string ops_table(const std::vector<const Op*>& ops, bool markdown) {
  std::vector<std::string> families;
  std::string table;
  for (const Op* first : ops) {
    if (std::ranges::count(families, first->family) > 0) continue;
    families.push_back(first->family);
    table += (table.empty() ? "" : "\n") + family_heading(first->family, markdown);
    for (const Op* op : ops) {
      if (op->family == first->family) table += markdown ? markdown_row(*op) : op_line(*op);
    }
  }
  return table;
}

struct OpsArguments {
  std::vector<std::string> names;
  bool markdown = false;
};

std::string describe_ops(const OpsArguments& arguments) {
  std::vector<const Op*> ops;
  ops.reserve(all_ops().size());
  for (const std::string& name : arguments.names) ops.push_back(&find_op(name));
  if (ops.empty()) {
    for (const Op& op : all_ops()) ops.push_back(&op);
  }
  if (arguments.markdown || arguments.names.empty()) return ops_table(ops, arguments.markdown);
  std::string details;
  for (const Op* op : ops) details += op_details(*op);
  return details;
}

}  // namespace

Command ops_command() {
  Command command{"ops",
                  "List the ops, with their operands, attributes and kernels",
                  {"opgate ops", "opgate ops softmax"}};
  const auto arguments = std::make_shared<OpsArguments>();
  command.list("OP", "OP", arguments->names, "Describe these ops in full");
  command.flag("--markdown", arguments->markdown, "Print Markdown tables, with each op's layouts and bound");
  command.action = [arguments] {
    write_file("-", describe_ops(*arguments));
    return kExitPassed;
  };
  return command;
}

}  // namespace opgate
