#include "harness/manifest/conditions.hpp"

#include <map>
#include <utility>

#include "harness/expression/syntax.hpp"

namespace opgate::manifest {
namespace {

using Conditions = std::vector<UnmetCondition>;

/// `none` if the expression can't be evaluated.
Datum value_or_none(const Expression& expression, Scope& scope) {
  try {
    return expression.evaluate(scope.lookup());
  } catch (const Error&) {
    return {};
  }
}

class ConditionFinder {
 public:
  ConditionFinder(const Manifest& manifest, Scope& scope, Random& random)
      : manifest_(manifest), scope_(scope), random_(random) {}

  Conditions unmet(const Expression& expression, bool wanted) {
    const Syntax& node = expression.syntax();
    if (node.kind == Syntax::Kind::name && manifest_.lets.contains(node.word)) {
      const std::pair key(node.word, wanted);
      if (!lets_.contains(key)) lets_[key] = unmet(manifest_.lets.at(node.word), wanted);
      return lets_.at(key);
    }
    if (node.kind == Syntax::Kind::unary && node.word == "!") return unmet(expression.operands()[0], !wanted);
    if (node.kind == Syntax::Kind::conditional) {
      const std::vector<Expression> parts = expression.operands();
      const bool taken = holds(parts[0]).value_or(false);
      Conditions staying = unmet(parts[taken ? 1 : 2], wanted);
      if (staying.empty()) return staying;
      return either(std::move(staying), both({{parts[0], !taken}}, unmet(parts[taken ? 2 : 1], wanted)));
    }
    if (node.kind == Syntax::Kind::binary && (node.word == "&&" || node.word == "||")) {
      const std::vector<Expression> sides = expression.operands();
      const bool needs_both = (node.word == "&&") == wanted;
      Conditions left = unmet(sides[0], wanted);
      if (!needs_both && left.empty()) return left;
      Conditions right = unmet(sides[1], wanted);
      return needs_both ? both(std::move(left), right) : either(std::move(left), std::move(right));
    }
    if (holds(expression) == wanted || reads_only_the_device(expression)) return {};
    return {{expression, wanted}};
  }

 private:
  std::optional<bool> holds(const Expression& expression) {
    try {
      return expression.evaluate(scope_.lookup(), as_truth);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool reads_only_the_device(const Expression& expression) const {
    const Contents contents(expression, manifest_);
    return contents.reads_device && contents.names.empty();
  }

  /// Lets that use one another twice would double the list at each level, so its length is limited.
  static Conditions both(Conditions first, const Conditions& second) {
    constexpr size_t kMostConditions = 256;
    if (first.size() < kMostConditions) first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  Conditions either(Conditions first, Conditions second) {
    const bool takes_first =
        first.size() == second.size() ? random_.chance(0.5) : first.size() < second.size();
    return takes_first ? std::move(first) : std::move(second);
  }

  const Manifest& manifest_;
  Scope& scope_;
  Random& random_;
  std::map<std::pair<std::string, bool>, Conditions> lets_;
};

/// A value for the left side that makes `left SIGN right` true.
Datum value_that_meets(std::string_view sign, const Datum& right, Random& random) {
  if (sign == "==") return right;
  const auto* integer = std::get_if<int64_t>(&right);
  const auto* real = std::get_if<double>(&right);
  const int64_t direction = sign[0] == '<' || (sign == "!=" && random.chance(0.5)) ? -1 : 1;
  if (real != nullptr) return *real + static_cast<double>(direction) * std::max(std::abs(*real) / 2, 0x1p-10);
  if (integer == nullptr || *integer < -kMaxElements || *integer > kMaxElements) return {};
  // Bugs are most often at the limit itself.
  const int64_t least = sign == "<=" || sign == ">=" ? 0 : 1;
  const int64_t beyond = random.chance(0.5) ? 0 : random.between(0, std::abs(*integer) / 2);
  return *integer + direction * (least + beyond);
}

/// The operator that holds with the sides swapped, and the one that holds if this one does not.
struct Comparison {
  std::string_view swapped;
  std::string_view negated;
};

const std::map<std::string_view, Comparison>& comparisons() {
  static const std::map<std::string_view, Comparison> table{{"==", {"==", "!="}}, {"!=", {"!=", "=="}},
                                                            {"<", {">", ">="}},   {"<=", {">=", ">"}},
                                                            {">", {"<", "<="}},   {">=", {"<=", "<"}}};
  return table;
}

/// Turns a wish for the value of `a % b` or `a & (b - 1)` into a wish for `a`.
void wish_for_dividend(const Expression& remainder, const Manifest& manifest, Scope& scope, Random& random,
                       Wish& wish) {
  const std::vector<Expression> sides = remainder.operands();
  const Datum dividend = value_or_none(sides[0], scope);
  const Datum divisor = value_or_none(sides[1], scope);
  const Contents contents(sides[0], manifest);
  const auto* a = std::get_if<int64_t>(&dividend);
  const auto* b = std::get_if<int64_t>(&divisor);
  if (a == nullptr || b == nullptr || *b < 1 || std::max(*a, *b) > kMaxElements || contents.names.empty())
    return;
  const int64_t modulus = *b + (remainder.syntax().word == "&" ? 1 : 0);
  const auto* asked = std::get_if<int64_t>(&wish.wanted);
  const int64_t rest = asked != nullptr && *asked > 0 && *asked < modulus ? *asked : 0;
  wish.name = random.pick(contents.names);
  wish.actual = *a;
  wish.wanted = round_up(std::max<int64_t>(*a, 1), modulus) + modulus * random.pick({0, 0, 1, 2, 4}) + rest;
  wish.multiple = rest == 0 ? modulus : 1;
}

}  // namespace

Contents::Contents(const Expression& expression, const Manifest& manifest) { add(expression, manifest); }

void Contents::add(const Expression& expression, const Manifest& manifest) {
  const Syntax& node = expression.syntax();
  if (const auto* integer = std::get_if<int64_t>(&node.literal)) integers.push_back(*integer);
  if (const auto* text = std::get_if<std::string>(&node.literal)) strings.push_back(*text);
  for (const auto& spelling : node.spellings) strings.push_back(spelling.second);
  if (node.kind == Syntax::Kind::binary && (node.word == "%" || node.word == "&"))
    remainders.push_back(expression);
  for (const Expression& operand : expression.operands()) add(operand, manifest);
  if (node.kind != Syntax::Kind::name || !seen_.insert(node.word).second) return;
  if (manifest.lets.contains(node.word)) {
    add(manifest.lets.at(node.word), manifest);
  } else if (node.word.starts_with("device.")) {
    reads_device = true;
  } else if (node.word.find('.') != std::string::npos || node.word == "inputs" || node.word == "contiguous" ||
             node.word == "op") {
    names.push_back(node.word);
  }
}

std::vector<UnmetCondition> unmet_conditions(const Manifest& manifest, Scope& scope, Random& random) {
  if (!manifest.when) return {};
  return ConditionFinder(manifest, scope, random).unmet(*manifest.when, true);
}

Wish draw_wish(const UnmetCondition& condition, const Manifest& manifest, Scope& scope, Random& random) {
  const Syntax& node = condition.expression.syntax();
  Expression changed = condition.expression;
  Wish wish{.wanted = int64_t{condition.wanted}, .constants = Contents(changed, manifest).integers};
  if (node.kind == Syntax::Kind::binary && comparisons().contains(node.word)) {
    const std::vector<Expression> sides = condition.expression.operands();
    size_t side = random.next() % 2;
    if (Contents(sides[side], manifest).names.empty()) side = 1 - side;
    std::string_view sign =
        condition.wanted ? std::string_view(node.word) : comparisons().at(node.word).negated;
    if (side == 1) sign = comparisons().at(sign).swapped;
    changed = sides[side];
    wish.wanted = value_that_meets(sign, value_or_none(sides[1 - side], scope), random);
    const auto* text = std::get_if<std::string>(&wish.wanted);
    if (text != nullptr && node.spellings.contains(*text)) wish.wanted = node.spellings.at(*text);
  }
  const Contents contents(changed, manifest);
  if (contents.names.empty()) return {};
  wish.name = random.pick(contents.names);
  wish.actual = value_or_none(changed, scope);
  if (!contents.remainders.empty() && random.chance(0.85))
    wish_for_dividend(random.pick(contents.remainders), manifest, scope, random, wish);
  return wish;
}

}  // namespace opgate::manifest
