#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ops/graph/call.hpp"
#include "ops/graph/reference.hpp"
#include "ops/plan/kernel.hpp"
#include "ops/tensor/random.hpp"

namespace opgate {

enum class Role : uint8_t {
  data,   ///< Has one of the op's dtypes. Data inputs share theirs, or are all floats.
  index,  ///< i32 or i64. As an output it is inferred as i64, and may be asked for as i32.
  flag,   ///< A condition or a mask; the op's inference checks its dtype.
};

struct Operand {
  std::string name;
  Role role = Role::data;
  bool optional = false;
};

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;
};

/// The values that suit an input: the range of its default fill.
struct Domain {
  double min = -1;
  double max = 1;
  /// The op forbids all others, as with indices, so a case-wide fill of any kind keeps to the range.
  bool required = false;
};

/// The kinds of input for which no order of summation rounds.
enum class ExactKind : uint8_t {
  small,     ///< Small non-zero integers: a lost term shows.
  cancel,    ///< Sums that climb as high as exactness allows and cancel: a narrow accumulator shows.
  mantissa,  ///< A few terms with full significands: operands cut to a narrower format show.
};

/// Who answers for subnormals of a dtype narrower than the working one, such as f16's. Under `vulkan`
/// math a driver may flush them as it converts.
enum class Subnormals : uint8_t {
  blended,  ///< `evaluate` gives such an input its magnitude as a radius, and lets such a result be zero.
  listed,   ///< The reference lists the results for flushed inputs, as elementwise ops and selections do.
  kept,     ///< The op copies, so nothing is flushed.
  exact,    ///< As `listed`, but under `strict` math no result is flushed, even from f64.
};

/// A valid use of an op, drawn at random. Layouts and values are drawn elsewhere.
struct Example {
  Attrs attrs;
  std::vector<std::optional<TensorType>> inputs;
};

/// All that opgate knows of one op.
struct Op {
  std::string name;
  std::vector<std::string> aliases;  ///< Other ATen names for it, such as "_softmax".
  std::string family;                ///< Its row in the docs: "unary", "reductions"...
  std::vector<Operand> inputs;
  bool variadic = false;  ///< The last input may be given any number of times.
  std::vector<Operand> outputs{{"out"}};
  std::vector<AttrSpec> attrs;
  DTypeSet dtypes;  ///< Of its data inputs.

  /// One line for the docs: the bound, and its reason.
  std::string bound;
  /// It has a jump, as `floor` and `argmax` do, so a radius can't be carried through it.
  bool jumps = false;
  Subnormals subnormals = Subnormals::blended;

  /// Gives the outputs' types. The call comes with no outputs, with its operand count, roles and dtypes
  /// checked, and with its attributes typed and defaulted. This rewrites those to their plain form: dims
  /// non-negative, lists at full length. Throws Error for what the op forbids, naming value and rule.
  std::function<std::vector<TensorType>(Call&)> infer;
  /// Empty only for `custom.NAME`.
  Reference reference;

  /// For an input. With no function, or no answer, the dtype's default is used.
  std::function<std::optional<Domain>(const Call&, size_t input)> domain;
  /// Fills the inputs with one kind of exact values, or returns false if that kind does not suit the call.
  /// There is a tensor for each of `call.inputs`, those present already holding small non-zero integers.
  /// With no function, only `small` suits.
  std::function<bool(const Call&, ExactKind, Random, std::span<Tensor> inputs)> exact_fill;
  /// Draws a small example whose data has the given dtype, one of `dtypes`, biased to edges.
  std::function<Example(Random&, DType)> generate;
  /// With no function, one for each element of the first output.
  std::function<double(const Call&)> flops;

  /// In order of preference. The last one takes every call.
  std::vector<Kernel> kernels;

  /// The record of input `index`, variadic or not.
  const Operand& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
};

/// What a caller may say of an output. Inference gives the rest.
struct OutputRequest {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  Layout layout;
  /// The layout is only a default: it gives way to `contiguous` if it is a texture and the dtype is 64-bit.
  bool layout_is_default = false;
};

/// Checks a use of an op and infers its outputs. `outputs` may be short. Throws Error.
Call make_call(const Op& op, const Attrs& attrs, std::vector<std::optional<TensorDesc>> inputs,
               std::span<const OutputRequest> outputs = {});

/// The range of an input's default fill.
Domain input_domain(const Call& call, size_t input);

/// Values of one exact kind, a tensor for each of `call.inputs`; nothing if the kind does not suit.
std::optional<std::vector<Tensor>> exact_inputs(const Call& call, ExactKind kind, Random random);

double flop_count(const Call& call);

}  // namespace opgate
