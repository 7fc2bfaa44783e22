#include "harness/manifest/read_nodes.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "harness/cases/fields.hpp"
#include "harness/manifest/scope.hpp"
#include "ops/graph/composite.hpp"
#include "support/text/suggest.hpp"

namespace opgate::manifest {
namespace {

class NodesReader {
 public:
  const Op& read(const JsonReader& reader) && {
    size_t last_outputs = 0;
    for (const JsonReader& node : reader.elements()) last_outputs = add_node(node);
    if (definition_.steps.empty()) reader.expected("at least one node");
    if (!outputs_.empty() && outputs_.rbegin()->first >= outputs_.size())
      reader.fail("the outputs must be out0, out1... with no gap");
    for (const auto& output : outputs_) definition_.outputs.push_back(output.second);
    // If no output is named out0, the outputs are those of the last node.
    for (size_t index = 0; outputs_.empty() && index < std::max<size_t>(last_outputs, 1); ++index)
      definition_.outputs.push_back({definition_.steps.size() - 1, index});
    const Op& op = define_composite(definition_);
    if (op.inputs.empty()) reader.fail("no node reads an input, such as in0");
    return op;
  }

 private:
  /// Returns the number of outputs that the node names.
  size_t add_node(const JsonReader& node) {
    node.check_keys({"op", "attrs", "inputs", "outputs"});
    Composite::Step step{.op = &cases::read_op(node.at("op"))};
    if (const auto attrs = node.find("attrs")) step.attrs = fixed_attrs(*attrs, *step.op);
    for (const JsonReader& input : node.at("inputs").elements()) step.inputs.push_back(source_of(input));
    const auto outputs = node.find("outputs");
    const std::vector<std::string> names = outputs ? outputs->strings() : std::vector<std::string>();
    const std::string& list = step.op->output_list_attr;
    if (!list.empty() && !step.attrs.has(list))
      node.fail("give the attribute {}, because it decides how many outputs {} has", list, step.op->name);
    if (const size_t count = step.op->output_count(step.attrs); step.op->reference && names.size() > count)
      node.fail("{} has {} outputs, but {} are named", step.op->name, count, names.size());
    for (size_t index = 0; index < names.size(); ++index) {
      const Composite::Source source{definition_.steps.size(), index};
      assigned_[names[index]] = source;
      const std::optional<Binding> operand = parse_operand(names[index]);
      if (operand && operand->kind == Binding::Kind::output) outputs_[operand->index] = source;
    }
    definition_.steps.push_back(std::move(step));
    return names.size();
  }

  static Attrs fixed_attrs(const JsonReader& reader, const Op& op) {
    Attrs attrs = cases::read_attrs(reader);
    std::vector<AttrSpec> specs = op.attrs;
    for (AttrSpec& spec : specs) spec.fallback = kNone;
    if (op.reference) cases::at_place(reader, [&] { return resolve_attrs(specs, attrs); });
    return attrs;
  }

  std::optional<Composite::Source> source_of(const JsonReader& input) const {
    if (input.value().is_null() || input.string().empty()) return std::nullopt;
    const std::string& name = input.string();
    if (assigned_.contains(name)) return assigned_.at(name);
    const std::optional<Binding> operand = parse_operand(name);
    if (operand && operand->kind == Binding::Kind::input) return Composite::Source{{}, operand->index};
    std::vector<std::string> known;
    known.reserve(assigned_.size());
    for (const auto& entry : assigned_) known.push_back(entry.first);
    input.fail("\"{}\" is neither in0, in1... nor an earlier node's output{}", name,
               did_you_mean(name, known));
  }

  Composite definition_;
  std::map<std::string, Composite::Source> assigned_;  ///< What each name means so far.
  std::map<size_t, Composite::Source> outputs_;        ///< The values named out0, out1...
};

}  // namespace

const Op& read_nodes(const JsonReader& reader) { return NodesReader().read(reader); }

}  // namespace opgate::manifest
