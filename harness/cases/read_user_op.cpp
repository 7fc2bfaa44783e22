#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "harness/cases/fields.hpp"
#include "harness/cases/user_op.hpp"
#include "support/text/strings.hpp"
#include "support/text/suggest.hpp"

namespace opgate::cases {
namespace {

using manifest::Expression;

constexpr size_t kLongestUserName = 64;

const std::vector<std::string>& reserved_words() {
  static const std::vector<std::string> kWords{"true", "false", "none", "inf", "attrs"};
  return kWords;
}

bool is_identifier(const std::string& text) {
  const auto is_part = [](unsigned char c) { return c < 128 && (std::isalnum(c) != 0 || c == '_'); };
  return !text.empty() && text.size() <= kLongestUserName && std::ranges::all_of(text, is_part) &&
         std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::count(reserved_words(), text) == 0;
}

std::string read_identifier(const JsonReader& json) {
  if (is_identifier(json.string())) return json.string();
  json.fail("a name has up to {} letters, digits and underscores, starts with no digit, and is none of: {}",
            kLongestUserName, fmt::join(reserved_words(), ", "));
}

std::vector<JsonReader> items_of(const JsonReader& json) {
  return json.value().is_array() ? json.elements() : std::vector{json};
}

/// An input or an attribute that is given without an object has only this key.
JsonReader in_long_form(const JsonReader& json, const char* key) {
  return json.value().is_object() ? json : json.with_value(Json::Object{{key, json.value()}});
}

AttrType type_of_default(const JsonReader& json, const AttrValue& value) {
  if (std::holds_alternative<bool>(value)) return AttrType::boolean;
  if (std::holds_alternative<double>(value)) return AttrType::real;
  if (std::holds_alternative<std::string>(value)) return AttrType::text;
  if (std::holds_alternative<std::vector<int64_t>>(value)) return AttrType::integers;
  if (std::holds_alternative<std::vector<double>>(value)) return AttrType::reals;
  if (value == kNone) json.fail(R"(an attribute needs a default value or a "type")");
  // A default of 1 does not say that 0.5 is wrong.
  return AttrType::scalar;
}

UserOp::Attribute read_attribute(const std::string& name, const JsonReader& given) {
  const JsonReader json = in_long_form(given, "default");
  json.check_keys({"type", "default", "choices", "examples", "description"});
  UserOp::Attribute attribute{{read_identifier(given.with_value(name))}};
  AttrSpec& spec = attribute.spec;
  if (const auto fallback = json.find("default")) spec.fallback = read_attr(*fallback);
  if (const auto choices = json.find("choices")) {
    for (const std::string& choice : choices->strings()) spec.choices.push_back(lowercase(choice));
  }
  if (const auto type = json.find("type")) {
    spec.type = static_cast<AttrType>(
        type->choice("type", {"boolean", "integer", "real", "scalar", "integers", "reals", "text", "dtype"}));
  } else {
    spec.type = spec.choices.empty() ? type_of_default(json, spec.fallback.value_or(kNone)) : AttrType::text;
  }
  const auto checked = [&](const JsonReader& place, const AttrValue& value) {
    return at_place(place, [&] { return resolve_attrs({spec}, {{name, value}}).get(name); });
  };
  if (spec.fallback) spec.fallback = checked(json, *spec.fallback);
  if (const auto examples = json.find("examples")) {
    for (const JsonReader& example : examples->elements())
      attribute.examples.push_back(checked(example, read_attr(example)));
  }
  return attribute;
}

class UserOpReader {
 public:
  UserOp read(const JsonReader& json) && {
    json.check_keys({"name", "description", "inputs", "attrs", "dtypes", "require", "nodes", "outputs"});
    op_.name = read_identifier(json.at("name"));
    if (op_.name != lowercase(op_.name)) json.at("name").fail("an op's name has no capital letters");
    if (const auto attrs = json.find("attrs")) {
      for (const auto& [name, value] : attrs->members())
        op_.attributes.push_back(read_attribute(name, value));
    }
    read_inputs(json.at("inputs"));
    if (const auto required = json.find("require")) {
      for (const JsonReader& term : items_of(*required)) op_.requirements.push_back(read_expression(term));
    }
    const std::vector<JsonReader> nodes = json.at("nodes").elements();
    if (nodes.empty()) json.at("nodes").expected("at least one node");
    for (const JsonReader& node : nodes) read_node(node);
    read_outputs(json.find("outputs").value_or(nodes.back().at("outputs")));
    if (const auto dtypes = json.find("dtypes")) {
      op_.dtypes = {};
      for (const JsonReader& dtype : items_of(*dtypes)) op_.dtypes = op_.dtypes | DTypeSet{read_dtype(dtype)};
      if (op_.dtypes == DTypeSet{}) dtypes->expected("at least one dtype");
    }
    if (op_.inputs[0].dtype) op_.dtypes = {*op_.inputs[0].dtype};
    return std::move(op_);
  }

 private:
  struct Known {
    Role role = Role::data;
    std::optional<size_t> unread_input;  ///< Set until a node reads the op's input of this name.
    bool computed = false;
  };

  void read_inputs(const JsonReader& list) {
    std::vector<std::pair<size_t, JsonReader>> shapes;
    for (const JsonReader& given : list.elements()) {
      const JsonReader json = in_long_form(given, "name");
      json.check_keys({"name", "optional", "shape", "dtype", "range", "description"});
      UserOp::Input input{{read_identifier(json.at("name"))}};
      if (const auto optional = json.find("optional")) input.operand.optional = optional->boolean();
      if (const auto dtype = json.find("dtype")) input.dtype = read_dtype(*dtype);
      if (const auto range = json.find("range")) input.range = read_range(*range);
      if (const auto shape = json.find("shape")) shapes.emplace_back(op_.inputs.size(), *shape);
      if (!tensors_.emplace(input.operand.name, Known{.unread_input = op_.inputs.size()}).second)
        json.fail("two inputs have the name \"{}\"", input.operand.name);
      op_.inputs.push_back(std::move(input));
    }
    if (op_.inputs.empty() || op_.inputs[0].operand.optional)
      list.fail("the first input can't be optional or missing");
    op_.dtypes = kAllDTypes;
    for (const auto& [input, shape] : shapes) {
      for (const JsonReader& size : shape.elements()) {
        if (!size.value().is_string() || !is_identifier(size.string())) continue;
        if (tensors_.contains(size.string()))
          size.fail("\"{}\" is already the name of an input", size.string());
        if (std::ranges::count(op_.size_names, size.string()) == 0) op_.size_names.push_back(size.string());
      }
    }
    for (const auto& [input, shape] : shapes) op_.inputs[input].shape = read_pattern(shape);
  }

  static Domain read_range(const JsonReader& json) {
    const std::vector<JsonReader> ends = json.elements();
    if (ends.size() != 2 || !(ends[0].number() <= ends[1].number())) json.expected("[least, greatest]");
    return {ends[0].number(), ends[1].number()};
  }

  UserOp::Pattern read_pattern(const JsonReader& json) const {
    UserOp::Pattern pattern;
    std::vector<std::string> words;
    for (const JsonReader& size : json.elements()) {
      if (size.value() == Json("...")) {
        if (!words.empty()) size.fail(R"("..." can only come first)");
        pattern.any_leading_dims = true;
      } else {
        pattern.sizes.push_back(read_expression(size));
      }
      words.push_back(size.value().is_string() ? size.string() : dump_json(size.value()));
    }
    if (pattern.sizes.size() > kMaxRank) json.fail("a tensor has at most {} dims", kMaxRank);
    pattern.text = fmt::format("[{}]", fmt::join(words, ", "));
    return pattern;
  }

  Expression read_expression(const JsonReader& json) const {
    std::vector<std::string> known{"true", "false", "none", "inf"};
    known.insert(known.end(), op_.size_names.begin(), op_.size_names.end());
    for (const UserOp::Attribute& attribute : op_.attributes) known.push_back("attrs." + attribute.spec.name);
    for (const auto& tensor : tensors_) {
      for (const std::string& property : user_tensor_properties())
        known.push_back(tensor.first + "." + property);
    }
    Expression expression(json);
    expression.visit_names([&](const std::string& name) {
      if (std::ranges::count(known, name) > 0) return;
      const bool is_attribute = std::ranges::count(known, "attrs." + name) > 0;
      fail("unknown name \"{}\"{}", name, is_attribute ? "; write attrs." + name : did_you_mean(name, known));
    });
    return expression;
  }

  /// A number, or {"expr": ...}.
  Expression read_value(const JsonReader& json) const {
    if (json.value().is_number()) return Expression(json);
    if (!json.value().is_object()) json.expected(R"(a number, or {"expr": "..."})");
    json.check_keys({"expr"});
    return read_expression(json.at("expr"));
  }

  void read_node_attrs(const JsonReader& json, UserOp::Node& node) const {
    const auto is_expression = [](const JsonReader& item) { return item.value().is_object(); };
    std::vector<AttrSpec> specs = node.op->attrs;
    for (AttrSpec& spec : specs) spec.fallback = kNone;
    for (const auto& [name, value] : json.members()) {
      const std::vector<JsonReader> items = items_of(value);
      const bool computed = std::ranges::any_of(items, is_expression);
      if (value.value().is_string() &&
          (value.string().starts_with("attrs.") || value.string().starts_with('$')))
        value.fail(R"(to pass on an attribute of the op, write {{"expr": "attrs.NAME"}})");
      const Attrs one{{name, computed ? kNone : read_attr(value)}};
      if (!node.op->overload) at_place(value, [&] { return resolve_attrs(specs, one); });
      if (!computed) {
        node.attrs.set(name, one.get(name));
        continue;
      }
      node.computed.push_back({name, {}, value.value().is_array()});
      for (const JsonReader& item : items) node.computed.back().items.push_back(read_value(item));
    }
  }

  UserOp::Argument read_argument(const JsonReader& json, const UserOp::Node& node) {
    if (json.value().is_null()) return {};
    if (!json.value().is_string()) return {.number = read_value(json)};
    const auto found = tensors_.find(json.string());
    if (found == tensors_.end()) {
      json.fail("\"{}\" is neither an input nor an earlier node's output{}", json.string(),
                did_you_mean(json.string(), tensor_names()));
    }
    // An input gets the role of the first operand that reads it.
    if (const std::optional<size_t> input = std::exchange(found->second.unread_input, std::nullopt)) {
      const Role role = node.op->input(node.inputs.size()).role;
      op_.inputs[*input].operand.role = role;
      if (*input == 0 && role != Role::flag)
        op_.dtypes = role == Role::index ? DTypeSet{DType::i32, DType::i64} : node.op->dtypes;
    }
    return {json.string()};
  }

  void read_node(const JsonReader& json) {
    json.check_keys({"op", "attrs", "inputs", "outputs", "when", "description"});
    UserOp::Node node{.op = &read_op(json.at("op"))};
    const Op& op = *node.op;
    if (!op.reference) json.at("op").fail("{} has no reference, so no bound can be derived from it", op.name);
    if (const auto when = json.find("when")) node.when = read_expression(*when);
    if (const auto attrs = json.find("attrs")) read_node_attrs(*attrs, node);
    const std::vector<JsonReader> inputs = json.at("inputs").elements();
    if (!op.variadic && inputs.size() > op.inputs.size())
      json.at("inputs").fail("{} takes {} inputs at most, but {} are given", op.name, op.inputs.size(),
                             inputs.size());
    for (const JsonReader& input : inputs) node.inputs.push_back(read_argument(input, node));
    const std::vector<JsonReader> outputs = json.at("outputs").elements();
    if (outputs.empty() || (op.output_list_attr.empty() && outputs.size() > op.outputs.size()))
      json.at("outputs").fail("{} has {} outputs, but {} are named", op.name, op.outputs.size(),
                              outputs.size());
    for (const JsonReader& output : outputs) {
      const std::string name = read_identifier(output);
      if (std::ranges::count(node.outputs, name) > 0) output.fail("the node assigns \"{}\" twice", name);
      tensors_[name] = {.role = op.output(node.outputs.size()).role, .computed = true};
      node.outputs.push_back(name);
    }
    op_.nodes.push_back(std::move(node));
  }

  void read_outputs(const JsonReader& list) {
    for (const JsonReader& output : list.elements()) {
      const auto found = tensors_.find(output.string());
      if (found == tensors_.end() || !found->second.computed)
        output.fail("no node assigns \"{}\"{}", output.string(),
                    did_you_mean(output.string(), tensor_names()));
      op_.outputs.push_back({output.string(), found->second.role});
    }
    if (op_.outputs.empty()) list.expected("at least one output");
  }

  std::vector<std::string> tensor_names() const {
    std::vector<std::string> names;
    names.reserve(tensors_.size());
    for (const auto& tensor : tensors_) names.push_back(tensor.first);
    return names;
  }

  UserOp op_;
  std::map<std::string, Known> tensors_;  ///< The names that the next node may read.
};

}  // namespace

UserOp read_user_op(const JsonReader& json) { return UserOpReader().read(json); }

}  // namespace opgate::cases
