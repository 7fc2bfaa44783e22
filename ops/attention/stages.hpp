#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ops/attention/geometry.hpp"
#include "ops/matmul/dots.hpp"

namespace opgate::attention {

/// The names in `Op::stages` of the attention ops.
std::vector<std::string> attention_stages();

/// What a kernel's precision means for each part of attention. docs/bounds/attention.md derives the bounds.
template <class R>
struct Stages {
  /// `e` must outlive this.
  Stages(const Evaluation<R>& e, const Geometry& geometry);

  /// A matrix of the queries, of the keys, or of the transposed values. Its error bounds include what only
  /// attention does with the operand.
  matmul::Rows<R> queries(const matmul::Slab& slab) const;
  matmul::Rows<R> keys(const matmul::Slab& slab) const;
  matmul::Rows<R> values(const matmul::Slab& slab) const;

  /// Whether a stage's dtype is less precise than the rest of the kernel.
  bool is_narrow(const Arithmetic<R>& stage) const { return stage.epsilon() > e_->math.epsilon(); }

  Arithmetic<R> scores;
  Arithmetic<R> total;
  Arithmetic<R> output;
  /// The least precise format to which the kernel may round its weights.
  FloatFormat weights;
  /// The kernel's largest weight may be this many times less than 1.
  R headroom = 1;
  /// The factor by which a kernel may multiply the queries before it rounds them.
  R prescale = 1;

 private:
  const Evaluation<R>* e_;
  int64_t key_count_;
  /// For each element of a block operand, what its format subtracts from the product of scale and stored
  /// code. Empty for other operands.
  std::vector<double> key_offsets_;
  std::vector<double> value_offsets_;
};

/// How often an online kernel may rescale a sum over these logits.
template <class R>
int64_t count_rescalings(std::span<const Ball<R>> logits);

extern template struct Stages<double>;
extern template struct Stages<WideFloat>;

}  // namespace opgate::attention
