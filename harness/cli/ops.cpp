#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <memory>

#include "harness/cli/command.hpp"
#include "harness/expression/attr_datum.hpp"
#include "ops/graph/registry.hpp"
#include "ops/plan/kernel_table.hpp"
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
  return fmt::format("{}{} -> {}{}", op.inputs.empty() ? "no input" : comma_list(op.inputs, text),
                     op.variadic ? "..." : "", comma_list(op.outputs, text),
                     op.output_list_attr.empty() ? "" : "...");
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
  return comma_list(builtin_kernels(op), [](const Kernel& kernel) { return kernel.name; });
}

std::string layouts_text(const Op& op) {
  return std::ranges::any_of(builtin_kernels(op), &Kernel::images) ? "strided, textures"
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

/// The inputs, then the attributes, then the outputs if there are several.
std::string arguments_text(const Op& op) {
  std::string text = operands_text(op);
  const size_t arrow = text.find(" -> ");
  if (op.outputs.size() == 1 && op.output_list_attr.empty()) text.erase(arrow);
  if (!op.attrs.empty()) text.insert(arrow, "; " + comma_list(op.attrs, attr_text));
  return text;
}

using Ops = std::vector<const Op*>;

/// Groups the ops that have the same key. The groups are in the order of their first ops.
template <class Key>
std::vector<Ops> group_ops(const Ops& ops, const Key& key) {
  std::vector<Ops> groups;
  for (const Op* op : ops) {
    auto group = std::ranges::find(groups, key(*op), [&](const Ops& other) { return key(*other.front()); });
    if (group == groups.end()) group = groups.emplace(groups.end());
    group->push_back(op);
  }
  return groups;
}

/// Two narrow tables, in which nothing long is repeated: one of arguments and bounds, and one of kernels.
std::string markdown_family(const Ops& ops) {
  constexpr size_t kShortBound = 32;
  std::string text = fmt::format("## {}\n\n| op | arguments | dtypes | bound |\n| --- | --- | --- | --- |\n",
                                 ops[0]->family);
  for (const Op* op : ops) {
    const Op* first = *std::ranges::find(ops, op->bound, &Op::bound);
    const bool repeats = first != op && op->bound.size() > kShortBound;
    text += fmt::format("| `{}` | {} | {} | {} |\n", op->name, markdown_cell(arguments_text(*op)),
                        dtypes_text(*op),
                        repeats ? fmt::format("as for `{}`", first->name) : markdown_cell(op->bound));
  }
  text += "\n| ops | kernels | layouts |\n| --- | --- | --- |\n";
  for (const Ops& group : group_ops(ops, kernels_text)) {
    const std::string names = group.size() > 1 && group.size() == ops.size()
                                  ? "all of these"
                                  : comma_list(group, [](const Op* op) { return "`" + op->name + "`"; });
    text += fmt::format("| {} | {} | {} |\n", names, markdown_cell(kernels_text(*group[0])),
                        layouts_text(*group[0]));
  }
  return text;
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

std::string listed_family(const Ops& ops) {
  std::string text = ops[0]->family + "\n";
  for (const Op* op : ops) text += op_line(*op);
  return text;
}

/// The ops of the family with this name, or else the one op with this name.
Ops ops_named(const std::string& name) {
  Ops ops;
  for (const Op* op : known_ops()) {
    if (op->family == name) ops.push_back(op);
  }
  return ops.empty() ? Ops{&find_op(name)} : ops;
}

struct OpsArguments {
  std::vector<std::string> names;
  bool markdown = false;
};

std::string describe_ops(const OpsArguments& arguments) {
  Ops ops;
  for (const std::string& name : arguments.names) std::ranges::copy(ops_named(name), std::back_inserter(ops));
  if (ops.empty()) ops = known_ops();
  std::string text;
  if (!arguments.markdown && !arguments.names.empty()) {
    for (const Op* op : ops) text += op_details(*op);
    return text;
  }
  for (const Ops& family : group_ops(ops, [](const Op& op) { return op.family; })) {
    text +=
        (text.empty() ? "" : "\n") + (arguments.markdown ? markdown_family(family) : listed_family(family));
  }
  return text;
}

}  // namespace

Command ops_command() {
  Command command{"ops",
                  "List the ops, with their operands, attributes and kernels",
                  {"opgate ops", "opgate ops softmax", "opgate ops reductions --markdown"}};
  const auto arguments = std::make_shared<OpsArguments>();
  command.list("OP", "OP", arguments->names, "Describe these ops, or the ops of these families, in full");
  command.flag("--markdown", arguments->markdown, "Print Markdown tables, with each op's layouts and bound");
  command.action = [arguments] {
    write_file("-", describe_ops(*arguments));
    return kExitPassed;
  };
  return command;
}

}  // namespace opgate
