// Defines the ops whose weights have separate scales and zero points.
#include "ops/matmul/affine/affine.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/matmul/exact_blocks.hpp"
#include "ops/matmul/exact_fill.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/block_scheme.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::matmul {
namespace affine {
namespace {

bool is_embedding(const Call& call) { return call.op->name == "quantized_embedding"; }

size_t position_of_codes(const Call& call) { return is_embedding(call) ? 0 : quantises_input(call) ? 3 : 1; }

Domain range_of_codes(const TensorDesc& desc) {
  if (const BlockScheme* scheme = desc.format().scheme)
    return {scheme->codes.lowest(), scheme->codes.highest(), true};
  return {static_cast<double>(lowest_integer(desc.dtype)), static_cast<double>(highest_integer(desc.dtype)),
          true};
}

/// Checks the codes, the scales and the zero points, and sets `group_size`.
void infer_weights(Call& call) {
  const size_t first = position_of_codes(call);
  const TensorDesc& codes = call.in(first);
  if (codes.dtype != DType::i8 && codes.dtype != DType::u8)
    fail("weight is {}, but it must hold integers of 8 or 4 bits", codes.format().name);
  if (codes.rank() != 2) fail("weight has shape {}, but its rank must be 2", to_string(codes.shape));
  const Shape& scales = call.in(first + 1).shape;
  const bool groups_first = call.attrs.boolean("groups_first");
  if (scales.empty() || scales.size() > 2 ||
      (groups_first ? scales.back() : scales.front()) != codes.shape[0]) {
    fail("scales has shape {}, but it must be [{}] or {}", to_string(scales), codes.shape[0],
         groups_first ? fmt::format("[groups, {}]", codes.shape[0])
                      : fmt::format("[{}, groups]", codes.shape[0]));
  }
  const int64_t groups = scales.size() == 1 ? 1 : scales[groups_first ? 0 : 1];
  const int64_t length = codes.shape[1];
  if (!call.attrs.has("group_size")) {
    if (length > 0 && (groups == 0 || length % groups != 0))
      fail("rows of {} weights do not divide into {} equal groups: give group_size", length, groups);
    call.attrs.set("group_size", length == 0 ? int64_t{1} : length / groups);
  }
  const int64_t size = call.attrs.integer("group_size");
  if (size < 1 || size > kMaxElements)
    fail("group_size is {}, but it must be from 1 to {}", size, kMaxElements);
  if (length > 0 && ceil_div(length, size) != groups)
    fail("rows of {} weights have {} groups of {}, but scales has {}", length, ceil_div(length, size), size,
         groups);
  if (!call.has(first + 2)) return;
  const TensorDesc& zero_points = call.in(first + 2);
  if (zero_points.shape != scales || zero_points.dtype == DType::boolean) {
    fail("zero_points is {}, but it must hold numbers in the shape of scales, {}", to_string(zero_points),
         to_string(scales));
  }
}

void check_input_quantisation(const Call& call) {
  const TensorDesc& input = call.in(0);
  if (!is_float(input.dtype) && input.dtype != DType::i8)
    fail("input is {}, but it must hold floats, or their codes as i8", name(input.dtype));
  if (!is_integer(call.in(2).dtype))
    fail("input_zero_point is {}, but it must hold integers", name(call.in(2).dtype));
  const int64_t tokens = numel({input.shape.begin(), input.shape.end() - 1});
  for (const size_t index : {1, 2}) {
    if (call.in(index).numel() == 1 || call.in(index).numel() == tokens) continue;
    fail("{} has {} elements, but it must have 1, or one for each of the {} tokens",
         call.op->input(index).name, call.in(index).numel(), tokens);
  }
}

std::vector<TensorType> infer_affine_linear(Call& call) {
  infer_weights(call);
  const Weights weights = weights_of(call);
  Shape shape = call.in(0).shape;
  if (shape.empty() || shape.back() != weights.length)
    fail("input has shape {}, but its last dim must be the {} of a row of weight", to_string(shape),
         weights.length);
  if (quantises_input(call)) check_input_quantisation(call);
  shape.back() = weights.rows;
  if (call.has(weights.last()) && call.in(weights.last()).shape != Shape{weights.rows})
    fail("bias has shape {}, but it must be [{}]", to_string(call.in(weights.last()).shape), weights.rows);
  return {{call.in(is_float(call.in(0).dtype) ? 0 : weights.scales()).dtype, shape}};
}

std::vector<TensorType> infer_affine_embedding(Call& call) {
  infer_weights(call);
  const Weights weights = weights_of(call);
  Shape shape = call.in(weights.last()).shape;
  if (weights.rows == 0 && numel(shape) > 0) fail("weight has no row that indices could name");
  shape.push_back(weights.length);
  return {{call.in(weights.scales()).dtype, shape}};
}

std::optional<Domain> domain_of_operand(const Call& call, size_t input) {
  const Weights weights = weights_of(call);
  const Domain codes = range_of_codes(call.in(weights.codes));
  const double middle = std::ceil((codes.min + codes.max) / 2);
  const bool is_unsigned = is_unsigned_integer(call.in(input).dtype);
  if (input == weights.codes) return codes;
  if (input == weights.scales()) return Domain{0.5 / (codes.max - middle), 1 / (codes.max - middle)};
  if (input == weights.zero_points()) {
    const double centre = call.in(input).dtype == DType::i8 ? std::min(middle, 120.0) : middle;
    return Domain{is_unsigned ? std::max(centre - 4, 0.0) : centre - 4, centre + 4};
  }
  if (is_embedding(call)) return Domain{0, static_cast<double>(std::max<int64_t>(weights.rows - 1, 0)), true};
  if (input == 0 && !is_float(call.in(0).dtype)) return Domain{-128, 127};
  // Some activations then lie beyond the codes' range.
  if (quantises_input(call) && input == 1) return Domain{0.006, 0.01};
  if (quantises_input(call) && input == 2) return Domain{is_unsigned ? 0.0 : -20.0, 20};
  return std::nullopt;
}

/// The codes take their whole range already, and the zero points are integers of magnitude 1 to 3.
bool fill_affine_linear(const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
  const Weights weights = weights_of(call);
  const TensorDesc& codes = call.in(weights.codes);
  const Domain range = range_of_codes(codes);
  const int offset = codes.format().scheme != nullptr ? codes.format().scheme->codes.offset : 0;
  const auto reach = static_cast<int64_t>(std::max(-range.min, range.max)) + 2 * int64_t{offset} + 3;
  const bool quantises = quantises_input(call);
  if (quantises && kind != ExactKind::small) return false;
  const bool floats = is_float(call.in(0).dtype);
  // The zero point of the input, and its finer scale, add to the parts.
  const ExactActivations activations(kind, weights.length, floats ? call.in(0).dtype : DType::f32, reach,
                                     random.fork("activations"), quantises ? 2 : 0);
  if (floats)
    fill_factor(inputs[0], weights.length, 1, [&](int64_t row, int64_t k) { return activations.at(row, k); });
  const int most = std::clamp(std::ilogb(activations.weight_limit() / reach), 0, 3);
  Tensor& scales = inputs[weights.scales()];
  for (int64_t index = 0; index < scales.numel(); ++index)
    scales.set_real(index,
                    std::ldexp(random.chance(0.5) ? -1 : 1, static_cast<int>(random.between(0, most))));
  for (int64_t index = 0; quantises && index < inputs[1].numel(); ++index)
    inputs[1].set_real(index, ExactActivations::kUnit / static_cast<double>(random.between(1, 2)));
  return true;
}

/// Appends the codes, the scales and the zero points. Returns the shape of the codes.
Shape draw_weights(Random& random, DType dtype, Example& example) {
  const ElementFormat& format =
      parse_format(random.pick({"i8", "i8", "u8", "i4", "u4", "i4_plus8", "i4_plus8_high"}));
  const int64_t rows = draw_size(random, 1, 40);
  const int64_t length = round_up(draw_size(random, 0, 140), format.block_elements);
  Shape scales{rows};
  if (random.chance(0.7)) {
    const int64_t size = random.pick({1, 2, 8, 32, 48, 128});
    const bool groups_first = random.chance(0.4);
    scales.insert(groups_first ? scales.begin() : scales.end(), ceil_div(length, size));
    example.attrs = {{"group_size", size}, {"groups_first", groups_first}};
  }
  example.inputs.emplace_back(
      TensorType{format.dtype, {rows, length}, format.is_block() ? &format : nullptr});
  example.inputs.emplace_back(TensorType{dtype, scales});
  example.inputs.emplace_back();
  if (random.chance(0.5))
    example.inputs.back() = TensorType{random.pick({DType::i8, DType::i32, dtype}), scales};
  return {rows, length};
}

Example draw_affine_linear(Random& random, DType dtype, bool quantises) {
  Example example;
  example.inputs.resize(quantises ? 3 : 1);
  const Shape weight = draw_weights(random, dtype, example);
  if (random.chance(0.5)) example.inputs.emplace_back(TensorType{dtype, {weight[0]}});
  Shape tokens(random.pick({0, 1, 1, 2}));
  for (int64_t& size : tokens) size = draw_size(random, 0, tokens.size() == 1 ? 40 : 6);
  if (quantises) {
    const Shape each = random.chance(0.3) ? Shape{} : tokens;
    example.inputs[1] = TensorType{dtype, each};
    example.inputs[2] = TensorType{random.pick({DType::i8, DType::i32}), each};
  }
  tokens.push_back(weight[1]);
  example.inputs[0] = TensorType{quantises && random.chance(0.25) ? DType::i8 : dtype, tokens};
  return example;
}

Example draw_affine_embedding(Random& random, DType dtype) {
  Example example;
  draw_weights(random, dtype, example);
  Shape indices(random.pick({0, 1, 1, 2}));
  for (int64_t& size : indices) size = draw_size(random, 0, 9);
  example.inputs.emplace_back(TensorType{random.pick({DType::i32, DType::i64}), indices});
  return example;
}

Op affine_op(std::string name, std::vector<Operand> before, Operand last) {
  Op op{.name = std::move(name), .family = "quantised", .inputs = std::move(before)};
  op.inputs.insert(op.inputs.end(),
                   {{"weight", Role::flag}, {"scales"}, {"zero_points", Role::flag, true}, std::move(last)});
  op.attrs = {{"group_size", AttrType::integer, kNone}, {"groups_first", AttrType::boolean, false}};
  op.dtypes = kFloats;
  op.domain = domain_of_operand;
  return op;
}

Op linear_op(std::string name, std::vector<Operand> before, std::string bound) {
  const bool quantises = before.size() > 1;
  Op op = affine_op(std::move(name), std::move(before), {"bias", Role::data, true});
  op.bound = std::move(bound);
  op.jumps = op.takes_ranges = quantises;
  op.stages = {"dot"};
  op.infer = infer_affine_linear;
  op.reference = linear_reference();
  op.exact_fill = fill_affine_linear;
  op.generate = [quantises](Random& random, DType dtype) {
    return draw_affine_linear(random, dtype, quantises);
  };
  op.flops = [](const Call& call) {
    return 2 * static_cast<double>(call.out().numel()) * static_cast<double>(call.in(0).size(-1));
  };
  register_kernels(op, linear_kernels(quantises ? 3 : 1));
  return op;
}

Op embedding_op() {
  Op op = affine_op("quantized_embedding", {}, {"indices", Role::index});
  op.bound = "a difference and a product, or two products and their difference";
  op.infer = infer_affine_embedding;
  op.reference = embedding_reference();
  op.generate = draw_affine_embedding;
  register_kernels(op, embedding_kernels());
  return op;
}

}  // namespace

bool quantises_input(const Call& call) { return call.op->name == "dynamic_quantized_linear"; }

Weights weights_of(const Call& call) {
  const size_t codes = position_of_codes(call);
  return {codes, call.in(codes).shape[0], call.in(codes).shape[1], call.attrs.integer("group_size"),
          call.attrs.boolean("groups_first")};
}

Matrices Weights::by_group(const Call& call, size_t input) const {
  const TensorDesc& desc = call.in(input);
  const Strides strides = desc.strides();
  const Matrices matrix{
      Holder::input(input), desc, {}, strides.front(), desc.rank() == 1 ? 0 : strides.back()};
  return groups_first && desc.rank() == 2 ? matrix.transposed() : matrix;
}

Product linear_product(const Call& call) {
  const Weights weights = weights_of(call);
  // Each token is a batch, until `folded` joins those that the strides allow.
  const Shape tokens(call.out().shape.begin(), call.out().shape.end() - 1);
  const auto rows_of = [](Holder holder, const TensorDesc& desc) {
    const Strides strides = desc.strides();
    return Matrices{holder, desc, {strides.begin(), strides.end() - 1}, 0, strides.back()};
  };
  const TensorDesc& codes = call.in(weights.codes);
  const Strides shared(tokens.size());
  const bool has_f64 =
      std::ranges::any_of(call.inputs, [](const auto& in) { return in && in->dtype == DType::f64; });
  Product product{.batch = tokens,
                  .m = 1,
                  .n = weights.rows,
                  .k = weights.length,
                  .a = rows_of(Holder::input(0), call.in(0)),
                  .b = {Holder::input(weights.codes), codes, shared, codes.strides()[0], codes.strides()[1]},
                  .y = rows_of(Holder::output(), call.out()),
                  .accumulator = has_f64 ? DType::f64 : DType::f32};
  if (call.has(weights.last())) {
    product.c = rows_of(Holder::input(weights.last()), call.in(weights.last()));
    product.c->batch = shared;
  }
  return product;
}

}  // namespace affine

std::vector<Op> affine_ops() {
  Op linear =
      affine::linear_op("quantized_linear", {{"input"}},
                        "as for `mul_mat`, over the parts of each weight: its code and its zero point");
  linear.aliases = {"_weight_int8pack_mm"};
  return {linear,
          affine::linear_op("dynamic_quantized_linear",
                            {{"input", Role::flag}, {"input_scale"}, {"input_zero_point", Role::flag}},
                            "as for `quantized_linear`; an input near a tie may get either code"),
          affine::embedding_op()};
}

}  // namespace opgate::matmul
