#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/graph/call.hpp"
#include "ops/numerics/arithmetic.hpp"
#include "ops/numerics/expected.hpp"
#include "ops/tensor/tensor.hpp"
#include "ops/tensor/wide_float.hpp"
#include "ops/tensor/zeroed.hpp"

namespace opgate {

/// One input's values, as given to `evaluate`.
struct Argument {
  const Tensor* tensor = nullptr;  ///< Null for an absent input.
  /// Set when the input is the output of an earlier node that could not be read back. Its error bounds are
  /// then propagated.
  const Expected* carried = nullptr;
};

/// The magnitude below which a kernel may get zero when it reads and converts an element of this input.
double input_flush_limit(const TensorDesc& input, const Precision& precision);

/// One input as a reference reads it, by row-major index.
template <class R>
class Input {
 public:
  Input() = default;
  /// With `may_flush`, the error bound of an element that is subnormal in its own dtype is widened to include
  /// zero. `roundings` are the formats to which the kernel may round the input.
  Input(const Argument& argument, const Precision& precision, bool may_flush,
        std::vector<Narrowing> roundings = {}, const ElementFormat* block_format = nullptr);

  const Tensor& tensor() const { return *tensor_; }
  DType dtype() const { return tensor_->dtype(); }
  const Shape& shape() const { return tensor_->shape(); }

  /// An element of any dtype. It has a radius if it comes from an earlier node, or if the kernel may round
  /// its operands. The radius is infinite if the element is NaN or infinite and the kernel makes no promise
  /// for such values. A reference must propagate a radius to every output element that depends on this one.
  Ball<R> operator[](int64_t index) const {
    const auto at = static_cast<size_t>(index);
    return {values_[at], radii_.empty() ? R{0} : radii_[at]};
  }
  /// An element of an integer or bool input, without its radius. Only an op that has `takes_ranges` gets
  /// integers that are not exact.
  int64_t integer(int64_t index) const { return tensor_->integer(index); }
  /// The least and the greatest value that an element of an integer or bool input may have.
  IntegerRange integer_range(int64_t index) const {
    return carried_ != nullptr ? carried_->integer_range(index)
                               : IntegerRange{integer(index), integer(index)};
  }

  std::span<const R> values() const { return values_; }
  /// Empty when every radius is zero.
  std::span<const R> radii() const { return radii_; }
  /// The formats to which the kernel may round this input. The radii already include that error.
  std::span<const Narrowing> roundings() const { return roundings_; }

 private:
  void widen(size_t index, R radius);
  void carry(const Expected& expected);
  void carry_integers(const Expected& expected);
  void allow_roundings();

  const Tensor* tensor_ = nullptr;
  const Expected* carried_ = nullptr;  ///< Set only for integers.
  UnsetVector<R> values_;
  std::vector<R> radii_;
  std::vector<Narrowing> roundings_;
};

/// The inputs and outputs of a reference. A reference never sees memory layouts.
template <class R>
struct Evaluation {
  const Call& call;
  Arithmetic<R> math;
  std::vector<Input<R>> in;  ///< One for each of `call.inputs`; read only those that are present.
  std::vector<Expected> out;
  /// The dtype to which the kernel may round its operands. The inputs' radii already include that error.
  std::optional<DType> operands;
  /// What `evaluate` was given, for a reference that evaluates other ops.
  std::span<const Argument> arguments;
  Precision precision;
  /// A reference sets the values of an output in a block format, and `evaluate` judges how they are
  /// quantised. If the op's only output is partly a copy, this has an entry for each block: the bytes to
  /// expect, or null.
  std::vector<const std::byte*> copied_blocks;

  /// The arithmetic of one of `Op::stages`. It is `math`, unless the kernel gives the stage another dtype.
  Arithmetic<R> stage(std::string_view name) const {
    return {precision.stage_dtype(name).value_or(math.working()), math.precision()};
  }
};

/// An op's reference: one generic callable that takes an `Evaluation<R>&`, for both kinds of R.
/// It throws Error for data that the op forbids, such as an index out of range.
class Reference {
 public:
  Reference() = default;
  template <class Generic>
    requires std::invocable<Generic, Evaluation<double>&>
  Reference(const Generic& generic) : narrow_(generic), wide_(generic) {}

  explicit operator bool() const { return static_cast<bool>(narrow_); }
  void operator()(Evaluation<double>& evaluation) const { narrow_(evaluation); }
  void operator()(Evaluation<WideFloat>& evaluation) const { wide_(evaluation); }

 private:
  std::function<void(Evaluation<double>&)> narrow_;
  std::function<void(Evaluation<WideFloat>&)> wide_;
};

/// Computes, for each output of a call, the results that a kernel of this precision may give.
std::vector<Expected> evaluate(const Call& call, std::span<const Argument> arguments,
                               const Precision& precision);

extern template class Input<double>;
extern template class Input<WideFloat>;

}  // namespace opgate
