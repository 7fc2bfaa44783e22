#pragma once

#include <cstdint>
#include <optional>

#include "ops/attention/geometry.hpp"
#include "ops/graph/reference.hpp"

namespace opgate::attention {

/// The reference for what turns one head's scaled scores into logits. docs/bounds/attention.md derives the
/// bounds.
template <class R>
class Logits {
 public:
  /// `math` is the arithmetic of the scores. `scoring` describes row-major operands. All must outlive this.
  Logits(const Evaluation<R>& e, const Arithmetic<R>& math, const Scoring& scoring, int64_t head);

  /// Whether the query does not see the key.
  bool hides(int64_t row, int64_t j) const { return is_hidden(bias(row, j)); }
  /// Applies the soft cap and the mask. A hidden key's logit is -inf, unless its score may be NaN or +inf.
  Ball<R> logit(Ball<R> score, int64_t row, int64_t j) const;
  /// The logit of the head's sink. A sink that is NaN or +inf is unconstrained.
  std::optional<Ball<R>> sink() const;

  static bool is_hidden(Ball<R> logit) { return logit.value == kHidden && logit.radius == 0; }
  static constexpr R kHidden = -std::numeric_limits<R>::infinity();

 private:
  Ball<R> bias(int64_t row, int64_t j) const;
  Ball<R> capped(Ball<R> score) const;

  const Evaluation<R>* e_;
  const Arithmetic<R>* math_;
  const Scoring* scoring_;
  int64_t head_;
  matmul::Slab mask_;
  std::optional<Ball<R>> slope_;
};

extern template class Logits<double>;
extern template class Logits<WideFloat>;

}  // namespace opgate::attention
