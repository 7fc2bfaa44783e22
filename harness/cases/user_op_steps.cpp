// Turns one call of a user's op into its steps.
#include <algorithm>
#include <limits>
#include <map>

#include "harness/cases/user_op.hpp"
#include "harness/expression/attr_datum.hpp"
#include "ops/graph/registry.hpp"
#include "ops/graph/steps.hpp"

namespace opgate::cases {
namespace {

using manifest::Datum;

class UserCall {
 public:
  UserCall(const UserOp& definition, Steps& steps) : op_(definition), steps_(steps) {
    for (size_t input = 0; input < op_.inputs.size(); ++input) {
      if (steps.has(input)) tensors_[op_.inputs[input].operand.name] = steps.in(input);
    }
  }

  std::vector<ValueId> add_steps() {
    check_inputs();
    for (const manifest::Expression& requirement : op_.requirements) {
      for (const manifest::Expression& term : requirement.terms()) {
        if (!term.evaluate(lookup(), manifest::as_truth)) fail("it requires {}", term.text());
      }
    }
    for (size_t index = 0; index < op_.nodes.size(); ++index) {
      try {
        add_node(op_.nodes[index]);
      } catch (const Error& error) {
        fail("node {}: {}", index, error.what());
      }
    }
    std::vector<ValueId> outputs;
    for (const Operand& output : op_.outputs) {
      if (!tensors_.contains(output.name))
        fail(R"(no node assigns the output "{}", because each "when" is false)", output.name);
      outputs.push_back(tensors_.at(output.name));
    }
    return outputs;
  }

 private:
  manifest::Lookup lookup() const {
    return [this](const std::string& name) { return value_of(name); };
  }

  Datum value_of(const std::string& name) const {
    if (name == "true" || name == "false") return int64_t{name == "true"};
    if (name == "inf") return std::numeric_limits<double>::infinity();
    const size_t dot = name.find('.');
    if (dot == std::string::npos) return sizes_.contains(name) ? Datum(sizes_.at(name)) : Datum();
    const std::string head = name.substr(0, dot);
    const std::string property = name.substr(dot + 1);
    if (head == "attrs") return manifest::attr_datum(steps_.attrs().get(property));
    if (property == "present") return int64_t{tensors_.contains(head)};
    if (!tensors_.contains(head)) return {};
    const Shape shape = steps_.shape(tensors_.at(head));
    if (property == "dtype") return std::string(opgate::name(steps_.dtype(tensors_.at(head))));
    if (property == "shape") return manifest::attr_datum(shape);
    return property == "rank" ? std::ssize(shape) : numel(shape);
  }

  /// Calls `visit` with each expression of the present inputs' patterns, and the size that it stands for.
  template <class Visit>
  void each_size(const Visit& visit) const {
    for (size_t input = 0; input < op_.inputs.size(); ++input) {
      const std::optional<UserOp::Pattern>& pattern = op_.inputs[input].shape;
      if (!pattern || !steps_.has(input)) continue;
      const Shape shape = steps_.shape(steps_.in(input));
      const auto refuse = [&](const std::string& detail) {
        fail("{} is {}, but it must be {}{}", op_.inputs[input].operand.name, to_string(shape), pattern->text,
             detail);
      };
      const size_t count = pattern->sizes.size();
      if (shape.size() < count || (shape.size() > count && !pattern->any_leading_dims)) refuse("");
      for (size_t dim = 0; dim < count; ++dim) {
        const int64_t size = shape[shape.size() - count + dim];
        const int64_t wanted = visit(pattern->sizes[dim], size);
        if (wanted != size) refuse(fmt::format(", where {} is {}", pattern->sizes[dim].text(), wanted));
      }
    }
  }

  void check_inputs() {
    for (size_t input = 0; input < op_.inputs.size(); ++input) {
      if (!steps_.has(input)) continue;
      const DType dtype = steps_.dtype(steps_.in(input));
      const std::optional<DType> fixed = op_.inputs[input].dtype;
      if (fixed && dtype != *fixed)
        fail("{} is {}, but it must be {}", op_.inputs[input].operand.name, name(dtype), name(*fixed));
      if (input == 0 && !op_.dtypes.contains(dtype))
        fail("{} is {}, which the op does not take", op_.inputs[input].operand.name, name(dtype));
    }
    each_size([&](const manifest::Expression& expression, int64_t size) {
      if (std::ranges::count(op_.size_names, expression.text()) > 0) sizes_.emplace(expression.text(), size);
      return size;
    });
    each_size([&](const manifest::Expression& expression, int64_t) {
      return expression.evaluate(lookup(), manifest::as_integer);
    });
  }

  AttrValue computed_value(const UserOp::Computed& attribute) const {
    if (!attribute.is_list) return manifest::datum_attr(attribute.items[0].evaluate(lookup()));
    manifest::List list;
    for (const manifest::Expression& item : attribute.items) {
      const Datum value = item.evaluate(lookup());
      if (const auto* more = std::get_if<manifest::List>(&value)) {
        list.items.insert(list.items.end(), more->items.begin(), more->items.end());
      } else {
        list.items.push_back(item.evaluate(lookup(), manifest::as_number));
      }
    }
    return manifest::datum_attr(list);
  }

  void add_node(const UserOp::Node& node) {
    if (node.when && !node.when->evaluate(lookup(), manifest::as_truth)) return;
    Attrs attrs = node.attrs;
    for (const UserOp::Computed& attribute : node.computed)
      attrs.set(attribute.name, computed_value(attribute));
    Steps::Inputs inputs(node.inputs.size());
    std::optional<ValueId> data;
    for (size_t operand = 0; operand < inputs.size(); ++operand) {
      const std::string& tensor = node.inputs[operand].tensor;
      const Operand& reader = node.op->input(operand);
      if (tensors_.contains(tensor)) {
        inputs[operand] = tensors_.at(tensor);
        if (!data && reader.role == Role::data) data = inputs[operand];
      } else if (!tensor.empty() && !reader.optional) {
        fail(R"({} needs "{}", which is absent: give the node "when": "{}.present")", node.op->name, tensor,
             tensor);
      }
    }
    for (size_t operand = 0; operand < inputs.size(); ++operand) {
      const std::optional<manifest::Expression>& number = node.inputs[operand].number;
      if (!number) continue;
      const Datum value = manifest::to_datum(number->evaluate(lookup(), manifest::as_number));
      inputs[operand] = steps_.number(manifest::datum_attr(value), data.value_or(steps_.in(0)));
    }
    const std::vector<ValueId> outputs = steps_.add_all(*node.op, std::move(inputs), std::move(attrs));
    if (node.outputs.size() > outputs.size())
      fail("{} has {} outputs here, but {} are named", node.op->name, outputs.size(), node.outputs.size());
    for (size_t output = 0; output < node.outputs.size(); ++output)
      tensors_[node.outputs[output]] = outputs[output];
  }

  const UserOp& op_;
  Steps& steps_;
  std::map<std::string, ValueId> tensors_;  ///< What each name means so far. An absent input has no entry.
  std::map<std::string, int64_t> sizes_;
};

}  // namespace

const std::vector<std::string>& user_tensor_properties() {
  static const std::vector<std::string> kProperties{"present", "dtype", "shape", "rank", "numel"};
  return kProperties;
}

Op record_of(const std::shared_ptr<const UserOp>& definition) {
  Op op{.name = definition->name,
        .family = kUserFamily,
        .outputs = definition->outputs,
        .dtypes = definition->dtypes,
        .bound = "the bounds of its nodes, carried from each node to the next",
        .generate = [definition](Random& random, DType dtype) {
          return draw_user_example(*definition, random, dtype);
        }};
  for (const UserOp::Input& input : definition->inputs) op.inputs.push_back(input.operand);
  for (const UserOp::Attribute& attribute : definition->attributes) op.attrs.push_back(attribute.spec);
  define_by_steps(op, [definition](Steps& steps) { return UserCall(*definition, steps).add_steps(); });
  op.domain = [definition, of_steps = op.domain](const Call& call, size_t input) {
    std::optional<Domain> domain = of_steps(call, input);
    const std::optional<Domain>& range = definition->inputs[input].range;
    if (!range) return domain;
    // Indices stay valid, whatever range the definition gives.
    if (!domain || !domain->required) return range;
    domain->min = std::clamp(range->min, domain->min, std::max(domain->min, domain->max));
    domain->max = std::min(domain->max, std::max(range->max, domain->min));
    return domain;
  };
  return op;
}

}  // namespace opgate::cases
