#include "harness/import/pte/rules.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <utility>

#include "ops/graph/registry.hpp"
#include "support/error.hpp"

namespace opgate::pte {
namespace {

std::vector<std::string> words_of(std::string_view text) {
  std::istringstream stream{std::string(text)};
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

const std::map<std::string, Rule>& rules_by_name() {
  static const std::map<std::string, Rule> kRules = [] {
    std::map<std::string, Rule> rules;
    for (const auto table : {aten_rules, resampling_rules, size_rules, delegate_rules, quantised_rules}) {
      for (const Rule& rule : table()) {
        for (const std::string& name : words_of(rule.names)) rules.emplace(name, rule);
      }
    }
    return rules;
  }();
  return kRules;
}

std::string without_ending(std::string text, std::string_view ending) {
  if (text.ends_with(ending)) text.resize(text.size() - ending.size());
  return text;
}

const Rule* find_rule(const OpName& op) {
  const std::string base = without_ending(op.base, "_copy");
  const std::string overload = without_ending(op.overload, "_out");
  if (op.base.find('.') != std::string::npos) return nullptr;
  // The delegate's names for some ops have no space.
  const std::vector<std::string> spaces =
      op.space.empty() ? words_of("aten llama et_vk") : std::vector{op.space};
  for (const std::string& space : spaces) {
    const std::string name =
        space == "aten" ? base : fmt::format("{}.{}", space == "executorch_prim" ? "prim" : space, base);
    for (const std::string& key : {fmt::format("{}.{}", name, overload), name}) {
      if (const auto found = rules_by_name().find(key); found != rules_by_name().end()) return &found->second;
    }
  }
  return nullptr;
}

const Op* op_of_same_name(const OpName& op) {
  if (op.space != "aten" || op.base.find('.') != std::string::npos) return nullptr;
  for (const std::string& name : {op.base, without_ending(op.base, "_copy")}) {
    for (const Op& known : all_ops()) {
      if (known.name == name || std::ranges::count(known.aliases, name) > 0) return &known;
    }
  }
  return nullptr;
}

std::string natural_signature(const Op& op, const Site& site) {
  std::string signature = op.name;
  for (const Operand& input : op.inputs) signature += " " + input.name;
  for (const AttrSpec& attr : op.attrs) signature += " " + attr.name;
  for (size_t index = op.inputs.size() + op.attrs.size(); index < site.args.size(); ++index) {
    if (site.has(index) && site.arg(index).plain != AttrValue{false})
      fail("opgate's {} has nothing for its argument {}", op.name, index);
  }
  return signature;
}

bool is_whole_number(const Held& held) {
  const double real = real_of(held);
  return std::abs(real) <= 0x1p63 && real == std::trunc(real);
}

AttrValue typed_attribute(const Held& held, AttrType type, bool has_float_result) {
  switch (type) {
    case AttrType::boolean: return real_of(held) != 0;
    case AttrType::integer: return integer_of(held);
    case AttrType::real: return real_of(held);
    case AttrType::scalar:
      return std::holds_alternative<double>(held.plain) && (has_float_result || !is_whole_number(held))
                 ? held.plain
                 : AttrValue{integer_of(held)};
    case AttrType::integers:
      return std::holds_alternative<double>(held.plain) ? AttrValue{integer_of(held)} : plain_of(held);
    default: return plain_of(held);
  }
}

/// An operand of the op, and the argument that it gets.
using Bound = std::pair<const Operand*, Held>;

/// The dtype in which an ATen op computes. Of floats it gives only the class, because our ops may mix them.
DType computing_dtype(const Site& site, const Op& op, const std::vector<Bound>& operands) {
  const DType result = site.output().desc.dtype;
  std::optional<DType> widest;
  bool has_number = false;
  bool has_fraction = false;
  for (const auto& [operand, held] : operands) {
    if (operand == nullptr || operand->role != Role::data || held.is_none()) continue;
    if (!held.is_tensor()) {
      has_number = true;
      has_fraction = has_fraction || !is_whole_number(held);
      continue;
    }
    const DType dtype = held.constant ? held.constant->desc.dtype : site.draft.desc(held.value.value()).dtype;
    if (is_float(dtype)) return dtype;
    if (!widest || *widest == DType::boolean || size_of(dtype) > size_of(*widest)) widest = dtype;
  }
  if (has_number && (is_float(result) || has_fraction || !widest))
    return has_fraction && !is_float(result) ? DType::f32 : result;
  const bool counts_truths = has_number && widest == DType::boolean && result != DType::boolean;
  for (const DType dtype : {counts_truths ? result : widest.value_or(result), result, DType::i32}) {
    if (op.dtypes.contains(dtype)) return dtype;
  }
  return DType::f32;
}

Inputs promoted_inputs(Site& site, const Op& op, const std::vector<Bound>& operands) {
  const bool promotes = site.op.space == "aten";
  const DType common = promotes ? computing_dtype(site, op, operands) : DType::f32;
  Inputs inputs;
  for (const auto& [operand, held] : operands) {
    std::optional<ValueId>& input = inputs.emplace_back();
    if (held.is_none()) continue;
    // A number keeps the precision of f32 beside f16 tensors, as it does in PyTorch.
    input = site.tensor_or_number(held, is_float(common) ? wider_float(common, DType::f32) : common);
    const bool both_float = is_float(common) && is_float(site.draft.desc(*input).dtype);
    if (promotes && operand->role == Role::data && !both_float) input = site.draft.cast(*input, common);
  }
  return inputs;
}

std::string dtype_word(const Site& site, std::string_view source) {
  return std::string(
      name(source == "in" ? site.desc(0).dtype : site.output(source == "out1" ? 1 : 0).desc.dtype));
}

/// The delegate stores no dtype arguments, so the result's dtype is the one source for them.
void set_result_dtype(const Site& site, const Op& op, Operands& operands) {
  if (site.op.space != "aten" || std::ranges::count(op.attrs, "dtype", &AttrSpec::name) == 0) return;
  const DType result = site.output().desc.dtype;
  const bool is_implied = is_float(result) && !operands.inputs.empty() && operands.inputs[0] &&
                          site.draft.desc(*operands.inputs[0]).dtype == result;
  if (!is_implied) operands.attrs.set("dtype", std::string(name(result)));
}

}  // namespace

Operands bind_arguments(Site& site, std::string_view signature) {
  const std::vector<std::string> words = words_of(signature);
  const Op& op = find_op(words.front());
  std::vector<Bound> bound(op.inputs.size());
  Operands operands;
  for (size_t index = 0; index + 1 < words.size(); ++index) {
    const std::string& word = words[index + 1];
    const Held& held = site.arg(index);
    if (const size_t equals = word.find('='); equals != std::string::npos) {
      operands.attrs.set(word.substr(0, equals), dtype_word(site, word.substr(equals + 1)));
      continue;
    }
    if (word == "_" || held.is_none()) continue;
    const auto input = std::ranges::find(op.inputs, word, &Operand::name);
    const auto attr = std::ranges::find(op.attrs, word, &AttrSpec::name);
    if (input == op.inputs.end() || (attr != op.attrs.end() && !held.is_tensor())) {
      if (attr == op.attrs.end()) {
        operands.attrs.set(word, plain_of(held));
      } else if (attr->type != AttrType::dtype) {
        operands.attrs.set(word, typed_attribute(held, attr->type, is_float(site.output().desc.dtype)));
      }
    } else if (held.list && op.variadic && input + 1 == op.inputs.end()) {
      bound.resize(op.inputs.size() - 1);
      for (const Held& member : *held.list) bound.emplace_back(&*input, member);
    } else {
      bound.at(input - op.inputs.begin()) = {&*input, held};
    }
  }
  operands.inputs = promoted_inputs(site, op, bound);
  while (!operands.inputs.empty() && !operands.inputs.back()) operands.inputs.pop_back();
  set_result_dtype(site, op, operands);
  return operands;
}

void translate(Site& site) {
  const Rule* rule = find_rule(site.op);
  if (rule != nullptr && rule->lower != nullptr) return rule->lower(site);
  const Op* same = rule == nullptr ? op_of_same_name(site.op) : nullptr;
  if (rule == nullptr && same == nullptr) fail("opgate has no such op");
  const std::string signature =
      rule != nullptr ? std::string(rule->signature) : natural_signature(*same, site);
  Operands operands = bind_arguments(site, signature);
  site.finish(signature.substr(0, signature.find(' ')), std::move(operands.inputs),
              std::move(operands.attrs));
}

}  // namespace opgate::pte
