#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ops/graph/call.hpp"
#include "ops/graph/reference.hpp"
#include "ops/tensor/random.hpp"

namespace opgate {

enum class Role : uint8_t {
  data,   ///< Has one of the op's dtypes. All data inputs have the same dtype, or are all floats.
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
  const ElementFormat* block_format = nullptr;  ///< As in TensorDesc.

  /// A tensor in any format.
  static TensorType in_format(const ElementFormat& format, Shape shape) {
    return {format.dtype, std::move(shape), format.is_block() ? &format : nullptr};
  }
};

/// The values that suit an input. They are the range of its default fill.
struct Domain {
  double min = -1;
  double max = 1;
  /// The op forbids all other values, as for indices. A fill that is set for the whole case then stays in
  /// this range.
  bool required = false;
  /// Changes generated values to meet a rule that a range can't express, as when offsets must ascend.
  void (*arrange)(const Call&, Tensor&) = nullptr;
};

/// The kinds of input whose sums are exact in any order.
enum class ExactKind : uint8_t {
  small,     ///< Small non-zero integers. They expose a lost term.
  cancel,    ///< Sums that grow as large as is exact, and then cancel. They expose a narrow accumulator.
  mantissa,  ///< A few terms with full significands. They expose operands rounded to a narrower format.
};

/// How the reference handles subnormals of a dtype that is narrower than the working one, such as f16. Under
/// `vulkan` math a driver may flush them to zero when it converts.
enum class Subnormals : uint8_t {
  blended,   ///< `evaluate` gives such an input its magnitude as a radius, and lets such a result be zero.
  listed,    ///< The reference lists the results for flushed inputs, as elementwise ops and selections do.
  kept,      ///< The op copies, so nothing is flushed.
  exact,     ///< As `listed`, but under `strict` math no result is flushed, even from f64.
  of_steps,  ///< The op is a composite one, and each of its steps applies its own rule.
};

/// A valid use of an op, drawn at random. Layouts and values are drawn elsewhere.
struct Example {
  Attrs attrs;
  std::vector<std::optional<TensorType>> inputs;
};

/// An ATen op, such as `convolution`, that corresponds to several of our ops.
struct Overload {
  std::string alias;
  std::vector<std::string> ops;  ///< The names of the ops that it may mean.
  /// Returns the name of the op that a use means, and rewrites the attributes for that op. Throws Error if
  /// none of the ops fits.
  std::function<std::string(Attrs&, std::span<const std::optional<TensorDesc>> inputs)> resolve;
};

struct Composite;
class Steps;

/// The definition of an op: what it means, and not how it runs. Its kernels are in ops/plan/kernel_table.hpp.
struct Op {
  std::string name;
  std::vector<std::string> aliases;  ///< Other ATen names for it, such as "_softmax".
  std::string family;                ///< Its row in the docs: "unary", "reductions"...
  std::vector<Operand> inputs;       ///< There may be none, as for `arange`.
  bool variadic = false;             ///< The last input may be given any number of times.
  std::vector<Operand> outputs{{"out"}};
  std::vector<AttrSpec> attrs;
  DTypeSet dtypes;  ///< Of its data inputs.

  /// One line for the docs: the bound, and its reason.
  std::string bound;
  /// It has a discontinuity, as `floor` and `argmax` do. An error bound can be carried through it only if it
  /// also has `takes_ranges`.
  bool jumps = false;
  /// Its reference gives every result that is possible for any inputs within their radii, although it has a
  /// discontinuity or the input is an integer. An integer has a radius after an op such as `quantize`.
  bool takes_ranges = false;
  /// Each element of its output is a copy of the element that one element of its index input chooses.
  bool gathers = false;
  Subnormals subnormals = Subnormals::blended;
  /// The parts of its computation to which a kernel may give a dtype of their own. See `Evaluation::stage`.
  std::vector<std::string> stages;

  /// Returns the outputs' types. The call has no outputs yet. Its operand count, roles and dtypes are
  /// checked, and its attributes are typed and have their defaults. This function normalises the attributes:
  /// dims become non-negative, and lists get their full length. Throws Error, with the value and the rule,
  /// for what the op forbids.
  std::function<std::vector<TensorType>(Call&)> infer;
  /// Empty only for `custom.NAME`.
  Reference reference;

  /// The values that suit an input. If there is no function or no answer, the dtype's default range is used.
  std::function<std::optional<Domain>(const Call&, size_t input)> domain;
  /// Fills the inputs with one kind of exact values, or returns false if that kind does not suit the call.
  /// There is a tensor for each of `call.inputs`, those present already holding small non-zero integers.
  /// With no function, only `small` suits.
  std::function<bool(const Call&, ExactKind, Random, std::span<Tensor> inputs)> exact_fill;
  /// Draws a small example whose data has the given dtype, which is one of `dtypes`. It prefers edge cases.
  std::function<Example(Random&, DType)> generate;
  /// The number of operations. The default is one for each element of the first output.
  std::function<double(const Call&)> flops;

  /// Set if one of `aliases` is an ATen op that corresponds to several of our ops.
  std::optional<Overload> overload;
  /// Set if the op is defined as a graph of other ops: see composite.hpp.
  std::shared_ptr<const Composite> definition;
  /// Set if the op is a named composite op. It adds a call's steps, and returns the outputs: see steps.hpp.
  std::function<std::vector<size_t>(Steps&)> steps;

  /// If set, the op has one output for each item of this list attribute. `outputs` then has one entry.
  std::string output_list_attr;
  /// For an op whose output has as many rows as its data decides: the attribute that gives that number. If a
  /// call leaves it out, the number comes from the shape that the call states for its output.
  std::string rows_attr;

  /// The number of outputs of a call with these attributes, which need not have been checked.
  size_t output_count(const Attrs& given) const;
  const Operand& output(size_t index) const { return outputs[std::min(index, outputs.size() - 1)]; }
  /// The description of input `index`, whether or not the op is variadic.
  const Operand& input(size_t index) const { return inputs[std::min(index, inputs.size() - 1)]; }
};

/// What a caller may specify about an output. The rest is inferred.
struct OutputRequest {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  Layout layout;
  /// The layout is only a default. If it is a texture and the dtype has 64 bits, `contiguous` is used
  /// instead.
  bool layout_is_default = false;
  /// Asks for the results to be quantised. `dtype` must then be that of this format's values.
  const ElementFormat* block_format = nullptr;
};

/// Checks a use of an op and infers its outputs. `outputs` need not list all of them. Throws Error.
Call make_call(const Op& op, const Attrs& attrs, std::vector<std::optional<TensorDesc>> inputs,
               std::span<const OutputRequest> outputs = {});

/// The range of an input's default fill.
Domain input_domain(const Call& call, size_t input);

/// Values of one exact kind, as a tensor for each of `call.inputs`. Empty if the kind does not suit the call.
std::optional<std::vector<Tensor>> exact_inputs(const Call& call, ExactKind kind, Random random);

double flop_count(const Call& call);

}  // namespace opgate
