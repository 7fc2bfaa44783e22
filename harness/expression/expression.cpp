#include "harness/expression/expression.hpp"

#include <utility>

#include "harness/expression/syntax.hpp"

namespace opgate::manifest {
namespace {

/// An error whose message already includes its place. An error in a `let` reaches the expression that uses
/// the let in this form.
class PlacedError : public Error {
 public:
  using Error::Error;
};

}  // namespace

struct Expression::Source {
  std::string place;
  std::string text;
  Syntax tree;

  /// Adds the node's column to an Error that `step` throws.
  template <class Step>
  auto at(const Syntax& node, const Step& step) const {
    try {
      return step();
    } catch (const PlacedError&) {
      throw;
    } catch (const Error& error) {
      throw PlacedError(point_at(place, text, node.at, error.what()));
    }
  }
};

Expression::Expression(const JsonReader& reader) {
  const Json& json = reader.value();
  if (!json.is_string() && !json.is_number() && !json.is_bool()) reader.expected("an expression or a number");
  std::string text = json.is_string() ? reader.string() : dump_json(json);
  Syntax tree = parse_expression(text, reader.place());
  source_ = std::make_shared<Source>(Source{reader.place(), std::move(text), std::move(tree)});
  root_ = &source_->tree;
  visit_nodes(*root_, [](const Syntax& node) {
    if (node.kind == Syntax::Kind::call) check_function(node.word, node.operands.size());
  });
}

Expression::Expression(Datum constant, std::string place)
    : source_(std::make_shared<Source>(
          Source{std::move(place), to_text(constant), {.literal = std::move(constant)}})),
      root_(&source_->tree) {}

Datum Expression::evaluate(const Lookup& lookup) const { return evaluate_node(*root_, lookup); }

void Expression::visit_names(const std::function<void(const std::string&)>& visit) const {
  visit_nodes(*root_, [&](const Syntax& node) {
    if (node.kind == Syntax::Kind::name) visit(node.word);
  });
}

std::vector<Expression> Expression::terms() const {
  if (root_->kind != Syntax::Kind::binary || root_->word != "&&") return {*this};
  std::vector<Expression> all;
  for (const Expression& side : operands()) {
    for (Expression& term : side.terms()) all.push_back(std::move(term));
  }
  return all;
}

std::vector<Expression> Expression::operands() const {
  std::vector<Expression> all(root_->operands.size(), *this);
  for (size_t index = 0; index < all.size(); ++index) all[index].root_ = &root_->operands[index];
  return all;
}

void Expression::edit_nodes(const std::function<void(Syntax&)>& edit) {
  const std::function<void(Syntax&)> descend = [&](Syntax& node) {
    source_->at(node, [&] { edit(node); });
    for (Syntax& operand : node.operands) descend(operand);
  };
  descend(source_->tree);
}

std::string Expression::text() const { return source_->text.substr(root_->begin, root_->end - root_->begin); }

void Expression::fail_here(std::string_view message) const {
  throw PlacedError(point_at(source_->place, source_->text, root_->begin, message));
}

Datum Expression::evaluate_node(const Syntax& node, const Lookup& lookup) const {
  const auto operand = [&](size_t i) { return evaluate_node(node.operands[i], lookup); };
  return source_->at(node, [&]() -> Datum {
    if (node.kind == Syntax::Kind::literal) return node.literal;
    if (node.kind == Syntax::Kind::name) return lookup(node.word);
    if (node.kind == Syntax::Kind::conditional) return operand(as_truth(operand(0)) ? 1 : 2);
    if (node.word == "&&") return int64_t{as_truth(operand(0)) && as_truth(operand(1))};
    if (node.word == "||") return int64_t{as_truth(operand(0)) || as_truth(operand(1))};

    std::vector<Datum> values(node.operands.size());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = operand(i);
      const auto* text = std::get_if<std::string>(&values[i]);
      if (text != nullptr && node.spellings.contains(*text)) values[i] = node.spellings.at(*text);
    }
    switch (node.kind) {
      case Syntax::Kind::index: return apply_index(values[0], values[1]);
      case Syntax::Kind::unary: return apply_unary(node.word, values[0]);
      case Syntax::Kind::binary: return apply_binary(node.word, values[0], values[1]);
      default: return apply_function(node.word, values);
    }
  });
}

void Expression::visit_nodes(const Syntax& node, const std::function<void(const Syntax&)>& visit) const {
  source_->at(node, [&] { visit(node); });
  for (const Syntax& operand : node.operands) visit_nodes(operand, visit);
}

}  // namespace opgate::manifest
