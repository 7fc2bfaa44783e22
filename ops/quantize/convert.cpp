// The records and the kernel of the ops that quantize and dequantize.
#include "ops/quantize/convert.hpp"

#include <array>
#include <string>

#include "ops/movement/walk.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::quantize {
namespace {

void check_parameters(const Call& call, int64_t blocks) {
  for (const size_t input : {kScale, kZeroPoint}) {
    if (!call.has(input)) continue;
    const std::string& operand = call.op->input(input).name;
    const DType dtype = call.in(input).dtype;
    if (call.attrs.has(operand)) fail("{} is given twice, as an attribute and as an input", operand);
    if (!is_float(dtype) && (input == kScale || dtype == DType::boolean)) {
      fail("input {} ({}) is {}, but it must be {}: give it a dtype of its own", input, operand, name(dtype),
           input == kScale ? "a float" : "a number");
    }
    if (call.in(input).numel() != blocks) {
      fail("input {} ({}) is {}, but the input {} needs {} of them", input, operand,
           to_string(call.in(input).shape), to_string(call.in(0).shape), blocks);
    }
  }
  if (call.has(kScale)) return;
  if (!call.attrs.has("scale")) fail("it needs scale, as an attribute or as an input");
  if (!std::isnormal(static_cast<float>(scale_attr(call))))
    fail("scale is {}, but it must be a normal number of f32", scale_attr(call));
}

std::vector<TensorType> infer_conversion(Call& call, Conversion conversion) {
  check_parameters(call, Blocks::resolve(call, conversion.sharing).count());
  const DType codes = conversion.code_dtype(call);
  CodeRange::resolve(call.attrs, codes);
  if (conversion.encodes) return {{codes, call.in(0).shape}};
  const std::string_view stated = conversion.code_attr();
  if (call.attrs.has(stated) && call.attrs.dtype(stated) != codes)
    fail("{} is {}, but the input is {}", stated, call.attrs.text(stated), name(codes));
  const DType reals = call.attrs.dtype(conversion.real_attr());
  if (!is_float(reals)) fail("{} is {}, but it must be a float", conversion.real_attr(), name(reals));
  return {{reals, call.in(0).shape}};
}

/// Default values use most of the codes, and some saturate. With many codes they use the 4,096 nearest zero.
Domain conversion_domain(const Call& call, Conversion conversion, size_t input) {
  constexpr double kMostCodes = 4096;
  const CodeRange codes = conversion.codes(call);
  const double count = std::min(static_cast<double>(codes.max - codes.min), kMostCodes);
  const double least =
      std::clamp(-count / 2, static_cast<double>(codes.min), static_cast<double>(codes.max) - count);
  if (input == kScale) return {6 / count, 12 / count, true};
  if (input == kZeroPoint) {
    Domain domain{std::ceil(least + count / 4), std::floor(least + 3 * count / 4), true};
    domain.max = std::max(domain.min, domain.max);
    const DType dtype = call.in(input).dtype;
    for (double* end : {&domain.min, &domain.max}) {
      if (is_float(dtype)) break;
      *end = std::clamp(*end, static_cast<double>(lowest_integer(dtype)),
                        static_cast<double>(highest_integer(dtype)));
    }
    domain.arrange = [](const Call&, Tensor& points) {
      for (int64_t index = 0; index < points.numel(); ++index)
        points.set_real(index, std::floor(points.real(index)));
    };
    return domain;
  }
  if (!conversion.encodes) return {static_cast<double>(codes.min), static_cast<double>(codes.max), true};
  if (call.has(kScale)) return {-5, 5};
  const double middle = (least + count / 2 - zero_point_attr(call)) * scale_attr(call);
  const double reach = 0.6 * count * std::abs(scale_attr(call));
  return {middle - reach, middle + reach};
}

/// Scales are powers of two. To be quantized, values are multiples of a quarter step, so that a quarter of
/// them are ties, and they reach past both ends of the range.
void fill_exactly(const Call& call, Conversion conversion, Random random, std::span<Tensor> inputs) {
  for (int64_t block = 0; call.has(kScale) && block < inputs[kScale].numel(); ++block)
    inputs[kScale].set_real(block, std::ldexp(1.0, static_cast<int>(random.between(-5, 1))));
  if (!conversion.encodes) return;
  const CodeRange codes = conversion.codes(call);
  movement::walk(Blocks(call, conversion.sharing).numbers(), [&](int64_t index, int64_t block) {
    const double zero_point = call.has(kZeroPoint) ? inputs[kZeroPoint].real(block) : zero_point_attr(call);
    const auto steps_to = [&](int64_t code) {
      return static_cast<int64_t>(std::clamp(static_cast<double>(code) - zero_point, -250.0, 250.0));
    };
    const int64_t quarters = random.fork(static_cast<uint64_t>(index))
                                 .between(4 * steps_to(codes.min) - 8, 4 * steps_to(codes.max) + 8);
    const double scale = call.has(kScale) ? inputs[kScale].real(block) : scale_attr(call);
    inputs[0].set_real(index, static_cast<double>(quarters) / 4 * scale);
  });
}

Example draw_conversion(Random& random, DType dtype, Conversion conversion) {
  Shape shape = draw_shape(random, conversion.sharing == Sharing::tensor ? 0 : 1, 4);
  Attrs attrs;
  draw_sharing(random, conversion.sharing, shape, attrs);
  const DType codes =
      conversion.encodes ? random.pick({DType::i8, DType::i8, DType::u8, DType::i16, DType::i32}) : dtype;
  draw_code_range(random, codes, attrs);
  if (conversion.encodes || random.chance(0.5)) attrs.set(conversion.code_attr(), std::string(name(codes)));
  if (!conversion.encodes && random.chance(0.3)) attrs.set(conversion.real_attr(), std::string("f16"));
  Example example{attrs, {TensorType{dtype, shape}}};
  if (conversion.sharing == Sharing::tensor && random.chance(0.6)) {
    example.attrs.set("scale", random.pick({0.1, 0.25, 0.0173, 3.0}));
    example.attrs.set("zero_point", random.between(is_signed_integer(codes) ? -7 : 0, 7));
    return example;
  }
  Call call{.attrs = attrs, .inputs = {TensorDesc{dtype, shape}}};
  const Blocks blocks = Blocks::resolve(call, conversion.sharing);
  const Shape parameters = conversion.sharing <= Sharing::channel ? Shape{blocks.count()} : blocks.grid();
  example.inputs.emplace_back(
      TensorType{random.pick({DType::f32, DType::f32, DType::f16, DType::f64}), parameters});
  if (random.chance(0.8))
    example.inputs.emplace_back(
        TensorType{random.pick({DType::i32, DType::i64, codes, DType::f32}), parameters});
  return example;
}

Plan plan_conversion(const Call& call, Conversion conversion) {
  DispatchBuilder builder(conversion.encodes ? "quantize" : "dequantize", "ops/quantize/convert.comp");
  builder.tensor("x", Binding::input(0), call.in(0))
      .tensor("y", Binding::output(), call.out())
      .view({}, Blocks(call, conversion.sharing).numbers());
  if (call.has(kScale)) builder.tensor("scales", Binding::input(kScale), call.in(kScale));
  if (!call.has(kScale)) builder.bind_dummy();
  if (call.has(kZeroPoint)) builder.tensor("points", Binding::input(kZeroPoint), call.in(kZeroPoint));
  const CodeRange codes = conversion.codes(call);
  builder.f32(scale_attr(call)).f32(zero_point_attr(call)).i32(codes.min).i32(codes.max);
  return {{}, {builder.each_element(call.out())}};
}

std::vector<AttrSpec> conversion_attrs(Conversion conversion) {
  std::vector<AttrSpec> attrs = sharing_attrs(conversion.sharing);
  if (conversion.sharing == Sharing::tensor)
    attrs = {{"scale", AttrType::real, kNone}, {"zero_point", AttrType::integer, kNone}};
  attrs.push_back({"quant_min", AttrType::integer, kNone});
  attrs.push_back({"quant_max", AttrType::integer, kNone});
  attrs.push_back({std::string(conversion.code_attr()), AttrType::dtype,
                   conversion.encodes ? AttrValue(std::string("i8")) : kNone});
  if (!conversion.encodes)
    attrs.push_back({std::string(conversion.real_attr()), AttrType::dtype, std::string("f32")});
  return attrs;
}

Op conversion_op(Conversion conversion) {
  constexpr std::array kSuffixes{"_per_tensor", "_per_channel", "_per_token", "_per_channel_group",
                                 "_affine"};
  const std::string verb = conversion.encodes ? "quantize" : "dequantize";
  const bool plural = conversion.sharing != Sharing::tensor && conversion.sharing != Sharing::block;
  Op op{.name = verb + kSuffixes[static_cast<size_t>(conversion.sharing)],
        .family = kFamily,
        .inputs = {{"input"},
                   {plural ? "scales" : "scale", Role::flag, conversion.sharing == Sharing::tensor},
                   {plural ? "zero_points" : "zero_point", Role::flag, true}},
        .attrs = conversion_attrs(conversion),
        .dtypes = conversion.encodes ? kRealDTypes : kCodeDTypes,
        .bound = conversion.encodes ? "the nearest code; both neighbours within a few ULP of a tie"
                                    : "the errors of a difference and a product, in either order",
        .jumps = conversion.encodes,
        .takes_ranges = true,
        .infer = [conversion](Call& call) { return infer_conversion(call, conversion); },
        .reference = conversion_reference(conversion),
        .domain = [conversion](const Call& call,
                               size_t input) { return conversion_domain(call, conversion, input); },
        .generate = [conversion](Random& random,
                                 DType dtype) { return draw_conversion(random, dtype, conversion); }};
  if (conversion.sharing == Sharing::tensor) op.aliases = {verb};
  op.exact_fill = [conversion](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (kind == ExactKind::small) fill_exactly(call, conversion, random, inputs);
    return kind == ExactKind::small;
  };
  const auto plan = [conversion](const Request& request) {
    return plan_conversion(request.call, conversion);
  };
  register_kernels(op, {{.name = verb, .plan = plan, .images = true, .mixed_floats = true}});
  return op;
}

}  // namespace

std::vector<Op> converting_ops() {
  std::vector<Op> ops;
  for (const bool encodes : {true, false}) {
    for (const Sharing sharing :
         {Sharing::tensor, Sharing::channel, Sharing::token, Sharing::group, Sharing::block})
      ops.push_back(conversion_op({sharing, encodes}));
  }
  return ops;
}

}  // namespace opgate::quantize
