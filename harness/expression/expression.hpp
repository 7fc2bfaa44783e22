#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/expression/datum.hpp"
#include "support/json/reader.hpp"

namespace opgate::manifest {

struct Syntax;

/// Gives a name's value, or throws Error.
using Lookup = std::function<Datum(const std::string&)>;

/// A parsed expression that knows its place in a manifest. Every Error that it throws points at a column.
class Expression {
 public:
  /// From a string in the expression language, or a plain number or boolean.
  explicit Expression(const JsonReader& reader);
  /// An expression that always has this value.
  Expression(Datum constant, std::string place);

  Datum evaluate(const Lookup& lookup) const;

  /// Evaluates, and converts with a function that may throw Error, such as `as_integer`.
  template <class Convert>
  auto evaluate(const Lookup& lookup, Convert convert) const {
    const Datum datum = evaluate(lookup);
    try {
      return convert(datum);
    } catch (const Error& error) {
      fail_here(error.what());
    }
  }

  /// Calls `visit` with each name that the expression holds. It may throw Error.
  void visit_names(const std::function<void(const std::string&)>& visit) const;

  /// The terms that `&&` joins at the top level. Without `&&`, the whole expression is the only term.
  std::vector<Expression> terms() const;
  std::string text() const;

  /// The root of its tree, and the root's operands.
  const Syntax& syntax() const { return *root_; }
  std::vector<Expression> operands() const;

  /// Calls `edit` with each node. It may throw Error. Copies of the expression share the changes.
  void edit_nodes(const std::function<void(Syntax&)>& edit);

 private:
  struct Source;

  [[noreturn]] void fail_here(std::string_view message) const;
  Datum evaluate_node(const Syntax& node, const Lookup& lookup) const;
  void visit_nodes(const Syntax& node, const std::function<void(const Syntax&)>& visit) const;

  std::shared_ptr<Source> source_;
  const Syntax* root_;
};

}  // namespace opgate::manifest
