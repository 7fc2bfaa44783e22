#include "backends/python/function.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "ops/graph/composite.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace python {
namespace {

std::string prefix_of_step(size_t step) { return fmt::format("nodes[{}].attrs.", step); }

/// Maps each name that a parameter may have to the attributes that it may mean. An attribute of a fused
/// kernel's node I is also called NAME_I.
std::map<std::string, std::set<std::string>> attribute_names(std::span<const Op* const> ops) {
  std::map<std::string, std::set<std::string>> names;
  for (const Op* op : ops) {
    if (!op->definition) {
      for (const AttrSpec& attr : op->attrs) names[attr.name].insert(attr.name);
      continue;
    }
    for (size_t step = 0; step < op->definition->steps.size(); ++step) {
      for (const AttrSpec& attr : op->definition->steps[step].op->attrs) {
        names[attr.name].insert(prefix_of_step(step) + attr.name);
        names[fmt::format("{}_{}", attr.name, step)].insert(prefix_of_step(step) + attr.name);
      }
    }
  }
  return names;
}

size_t required_inputs(const Op* op) { return std::ranges::count(op->inputs, false, &Operand::optional); }

size_t most_inputs(const Op* op) { return op->variadic || !op->reference ? SIZE_MAX : op->inputs.size(); }

/// One of the calls that a call consists of.
struct CallStep {
  Call call;
  std::string prefix;  ///< Of its attributes' names.
  Attrs fixed;         ///< The attributes that the kernel's `nodes` fix.
};

std::vector<CallStep> steps_of(const Call& call) {
  if (!call.op->definition || !call.op->reference) return {{call}};
  Graph graph;
  NodeSpec spec{.op = call.op, .attrs = call.attrs};
  for (const std::optional<TensorDesc>& input : call.inputs)
    spec.inputs.push_back(input ? std::optional(graph.add_input({.desc = *input, .kind = Value::Kind::input}))
                                : std::nullopt);
  graph.add_node(std::move(spec));
  graph = inline_composites(graph);
  std::vector<CallStep> steps;
  steps.reserve(graph.nodes().size());
  for (size_t step = 0; step < graph.nodes().size(); ++step)
    steps.push_back(
        {graph.nodes()[step].call, prefix_of_step(step), call.op->definition->steps.at(step).attrs});
  return steps;
}

/// Dtypes and floats are tagged, because JSON has no dtypes, no NaN, and no difference between 2 and 2.0.
Json attribute_json(const Call& call, const std::string& attribute) {
  const auto spec = std::ranges::find(call.op->attrs, attribute, &AttrSpec::name);
  if (spec != call.op->attrs.end() && spec->type == AttrType::dtype && call.attrs.has(attribute))
    return Json::Object{{"dtype", call.attrs.text(attribute)}};
  const auto convert = []<class T>(const T& held) -> Json {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return {};
    } else if constexpr (std::is_same_v<T, double> || std::is_same_v<T, std::vector<double>>) {
      return Json::Object{{"float", held}};
    } else {
      return held;
    }
  };
  return std::visit(convert, call.attrs.get(attribute));
}

std::optional<Call> try_call(const Op& op, const Attrs& attrs, const Call& like) {
  try {
    return make_call(op, attrs, like.inputs);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Whether the case asks for an output dtype that its inputs and attributes do not imply.
bool asks_for_a_dtype(const Call& call) {
  const std::optional<Call> plain = call.op->reference ? try_call(*call.op, call.attrs, call) : std::nullopt;
  return plain &&
         !std::ranges::equal(plain->outputs, call.outputs, {}, &TensorDesc::dtype, &TensorDesc::dtype);
}

}  // namespace
}  // namespace python

PythonFunction::PythonFunction(std::string file, const JsonReader& description,
                               std::span<const Op* const> ops, std::set<std::string> handled)
    : file_(std::move(file)),
      name_(description.at("name").string()),
      on_gpu_(description.at("device").string() != "cpu"),
      library_(description.at("library").string()),
      dtypes_(description.at("dtypes").strings()),
      strided_(description.at("strided").boolean()),
      handled_(std::move(handled)) {
  const std::string place = fmt::format("{}: {}", description.at("place").string(), name_);
  for (const JsonReader& parameter : description.at("parameters").elements())
    add_parameter(parameter, ops, place);
  for (const Op* op : ops) {
    if (any_inputs_ || !op->reference || inputs_ >= python::required_inputs(op)) continue;
    fail("{} has {} parameters for inputs, but {} needs {}", place, inputs_, op->name,
         python::required_inputs(op));
  }
}

void PythonFunction::add_parameter(const JsonReader& parameter, std::span<const Op* const> ops,
                                   const std::string& place) {
  const std::string& word = parameter.at("name").string();
  const std::string& kind = parameter.at("kind").string();
  const auto names = python::attribute_names(ops);
  const bool positional = kind == "positional";
  const bool is_custom = std::ranges::any_of(ops, [](const Op* op) { return !op->reference; });
  const bool is_attribute = names.contains(word) && (!positional || inputs_ > 0);
  if (kind == "*") {
    any_inputs_ = true;
  } else if (kind == "**") {
    any_attributes_ = true;
  } else if (word == "out") {
    fills_out_ = true;
  } else if (word == "op") {
    wants_op_ = true;
  } else if (is_attribute && names.at(word).size() > 1) {
    fail("{}: \"{}\" may mean {}; write {}_I for the attribute of node I", place, word,
         fmt::join(names.at(word), " or "), word);
  } else if (is_attribute) {
    attributes_[word] = *names.at(word).begin();
  } else if (positional &&
             std::ranges::any_of(ops, [&](const Op* op) { return inputs_ < python::most_inputs(op); })) {
    ++inputs_;
  } else if (is_custom) {
    attributes_[word] = word;
  } else {
    std::vector<std::string> known;
    known.reserve(names.size());
    for (const auto& entry : names) known.push_back(entry.first);
    std::string hint = did_you_mean(word, known);
    if (hint.empty())
      hint = known.empty() ? "; it has none" : fmt::format("; it has {}", fmt::join(known, ", "));
    fail("{}: unknown attribute \"{}\" of {}{}", place, word, ops.size() == 1 ? ops[0]->name : "its ops",
         hint);
  }
}

bool PythonFunction::knows(const std::string& attribute) const {
  return any_attributes_ || handled_.contains(attribute) ||
         std::ranges::any_of(attributes_, [&](const auto& entry) { return entry.second == attribute; });
}

void PythonFunction::check_tensor(const TensorDesc& desc, std::vector<std::string>& found) const {
  std::string lacked;
  if (desc.is_texture()) {
    lacked = "textures";
  } else if (desc.format().is_block()) {
    return;  // The function gets its bytes.
  } else if (std::ranges::count(dtypes_, opgate::name(desc.dtype)) == 0) {
    lacked = opgate::name(desc.dtype);
  } else if (!strided_ && !desc.is_contiguous()) {
    lacked = "strided arrays";
  } else {
    return;
  }
  const std::string text = fmt::format("{}, which has no {}", library_, lacked);
  if (std::ranges::count(found, text) == 0) found.push_back(text);
}

/// An attribute counts as set if it differs from what it would be if the case gave only the attributes that
/// the function knows. That accounts for defaults that depend on the shapes, such as `dim=-1`.
void PythonFunction::check_attributes(const Call& step, const std::string& prefix, const Attrs& fixed,
                                      std::vector<std::string>& found) const {
  Attrs known;
  std::vector<std::string> others;
  for (const auto& [attribute, value] : step.attrs.entries()) {
    const auto spec = std::ranges::find(step.op->attrs, attribute, &AttrSpec::name);
    const bool is_default = spec != step.op->attrs.end() && spec->fallback == value;
    if (!step.attrs.has(attribute) || is_default || attribute.find(".outputs[") != std::string::npos)
      continue;
    if (knows(prefix + attribute) || fixed.has(attribute)) {
      known.set(attribute, value);
    } else {
      others.push_back(attribute);
    }
  }
  if (others.empty()) return;
  const std::optional<Call> plain =
      step.op->reference ? python::try_call(*step.op, known, step) : std::nullopt;
  for (const std::string& attribute : others) {
    if (!plain || plain->attrs.get(attribute) != step.attrs.get(attribute))
      found.push_back(fmt::format("the attribute {}{}, which the function does not name", prefix, attribute));
  }
}

std::vector<std::string> PythonFunction::objections(const Call& call) const {
  std::vector<std::string> found;
  for (const std::optional<TensorDesc>& input : call.inputs) {
    if (input) check_tensor(*input, found);
  }
  for (TensorDesc output : call.outputs) {
    // A function that returns its outputs chooses their strides.
    if (!fills_out_ && !output.is_texture()) output.layout = {};
    check_tensor(output, found);
  }
  if (!any_inputs_ && call.inputs.size() > inputs_)
    found.push_back(fmt::format("the input in{}, for which the function has no parameter", inputs_));
  for (const python::CallStep& step : python::steps_of(call))
    check_attributes(step.call, step.prefix, step.fixed, found);
  if (!fills_out_ && python::asks_for_a_dtype(call))
    found.emplace_back("an output dtype that only a function with `out` can know");
  return found;
}

Json PythonFunction::keywords(const Call& call) const {
  Json keywords = Json::Object{};
  if (wants_op_) keywords.set("op", call.op->name);
  for (const auto& entry : attributes_) keywords.set(entry.first, nullptr);
  const std::vector<python::CallStep> steps = python::steps_of(call);
  for (size_t index = 0; index < steps.size(); ++index) {
    const python::CallStep& step = steps[index];
    for (const auto& entry : step.call.attrs.entries()) {
      const std::string& attribute = entry.first;
      bool named = false;
      for (const auto& [parameter, meant] : attributes_) {
        if (meant != step.prefix + attribute) continue;
        keywords.set(parameter, python::attribute_json(step.call, attribute));
        named = true;
      }
      if (!any_attributes_ || named) continue;
      keywords.set(step.prefix.empty() ? attribute : fmt::format("{}_{}", attribute, index),
                   python::attribute_json(step.call, attribute));
    }
  }
  return keywords;
}

}  // namespace opgate
