#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "harness/manifest/scope.hpp"
#include "ops/tensor/random.hpp"

// Explains why `when` rejects a call, in a form that a search for an accepted call can use.
namespace opgate::manifest {

/// A part of `when` with no logical operator at its top, which does not have the truth value it needs.
struct UnmetCondition {
  Expression expression;
  bool wanted = true;
};

/// The fewest conditions that must change for `when` to be true. `random` chooses among equal alternatives.
/// A condition that can't be evaluated is unmet. One that reads only the device counts as met. The scope
/// must have a device.
std::vector<UnmetCondition> unmet_conditions(const Manifest& manifest, Scope& scope, Random& random);

/// A change that may meet a condition.
struct Wish {
  std::string name;  ///< What to change, such as "in0.shape" or "attrs.dim". Empty if nothing can be changed.
  Datum actual;      ///< The value of the part of the condition that reads `name`, or `none` if unknown.
  Datum wanted;      ///< A value that this part should have instead, or `none` if unknown.
  int64_t multiple = 1;            ///< Any multiple of this number would do as well.
  std::vector<int64_t> constants;  ///< The integers that are written in the condition.
};

/// Draws one of the changes that a condition suggests.
Wish draw_wish(const UnmetCondition& condition, const Manifest& manifest, Scope& scope, Random& random);

/// What an expression consists of, including the lets that it uses.
struct Contents {
  Contents(const Expression& expression, const Manifest& manifest);

  std::vector<std::string> names;  ///< Those that depend on the call.
  bool reads_device = false;
  std::vector<int64_t> integers;
  std::vector<std::string> strings;    ///< In the spelling with which they are compared.
  std::vector<Expression> remainders;  ///< Each `a % b` and `a & b`.

 private:
  void add(const Expression& expression, const Manifest& manifest);

  std::set<std::string> seen_;
};

}  // namespace opgate::manifest
