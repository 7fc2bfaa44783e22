// The ops that choose a scale and a zero point for each block.
#include "ops/quantize/choose.hpp"

#include <array>
#include <functional>
#include <string>

#include "ops/graph/registry.hpp"
#include "ops/plan/dispatch_builder.hpp"
#include "ops/plan/join_plans.hpp"
#include "ops/plan/kernel_table.hpp"
#include "ops/rows/fills.hpp"
#include "ops/rows/reduction.hpp"
#include "ops/tensor/draw.hpp"
#include "support/error.hpp"

namespace opgate::quantize {
namespace {

/// The kernels of `amin` and `amax` find each block's range.
Plan plan_choice(const Request& request, Sharing sharing, const Rule& rule) {
  const Call& call = request.call;
  const Blocks blocks(call, sharing);
  TensorDesc split = blocks.split(call.in(0));
  std::vector<int64_t> dims = blocks.inner_dims();
  if (dims.empty()) {
    dims = {split.rank()};
    split.shape.push_back(1);
    split.layout.strides.push_back(1);
  }
  const Binding input = Binding::input(0);
  const Call least = make_call(find_op("amin"), {{"dim", dims}}, {split});
  const Call greatest = make_call(find_op("amax"), {{"dim", dims}}, {split});
  Plan plan{{least.out(), greatest.out()}};
  for (const size_t end : {size_t{0}, size_t{1}}) {
    const Binding output = Binding::scratch(end, Access::read_write);
    append_plan(plan, lower(end == 0 ? least : greatest, {}, request.device).plan, {&input, 1}, {&output, 1});
  }
  plan.dispatches.push_back(DispatchBuilder("choose_qparams", "ops/quantize/choose.comp")
                                .tensor("scales", Binding::output(0), call.out(0))
                                .tensor("points", Binding::output(1), call.out(1))
                                .bind("least", Binding::scratch(0, Access::read), least.out())
                                .bind("greatest", Binding::scratch(1, Access::read), greatest.out())
                                .i32(rule.codes.min)
                                .i32(rule.codes.max)
                                .u32(static_cast<int64_t>(rule.mapping))
                                .i32(rule.middle)
                                .f32(rule.least_scale)
                                .each_element(call.out(0)));
  return plan;
}

/// Puts one least and one greatest element into each block of small integers, so that losing either shows.
void plant_block_ends(const reduce::Rows& rows, Random random, Tensor& x) {
  rows.for_each([&](int64_t block, reduce::Indices indices) {
    const int64_t column = reduce::probe_column(block, rows.count(), rows.length(), random);
    const double sign = block % 2 == 0 ? 1 : -1;
    x.set_real(indices[rows.length() - 1 - column], -sign * 5);
    x.set_real(indices[column], sign * static_cast<double>(7 + block % 5));
  });
}

/// What the ops differ in.
struct Choice {
  std::string name;
  Sharing sharing;
  std::vector<AttrSpec> attrs;
  /// Checks and normalises the op's own attributes, and gives the dtypes of the scale and the zero point.
  std::function<std::array<DType, 2>(Call&)> resolve;
  RuleOf rule;
  std::function<void(Random&, Attrs&)> draw;
};

/// As in torchao: without `keepdim`, a dim that is one whole block goes away.
Shape parameter_shape(const Call& call, const Blocks& blocks, Sharing sharing) {
  if (sharing == Sharing::tensor) return {1};
  if (sharing == Sharing::token || call.attrs.boolean("keepdim")) return blocks.grid();
  Shape shape;
  for (size_t dim = 0; dim < blocks.grid().size(); ++dim) {
    if (blocks.grid()[dim] != 1 || blocks.box()[dim] == 1) shape.push_back(blocks.grid()[dim]);
  }
  return shape;
}

Op choice_op(const Choice& choice) {
  const Sharing sharing = choice.sharing;
  Op op{.name = choice.name,
        .family = kFamily,
        .inputs = {{"input"}},
        .outputs = {{"scale"}, {"zero_point", Role::index}},
        .attrs = choice.attrs,
        .dtypes = kRealDTypes,
        .bound = "a few ULP for the scale; the nearest zero point, and both neighbours near a tie",
        .jumps = true,
        .takes_ranges = true,
        .domain = [](const Call&, size_t) { return Domain{-1, 2}; },
        .flops = reduce::flops_per_input(2)};
  op.infer = [choice](Call& call) {
    const Blocks blocks = Blocks::resolve(call, choice.sharing);
    if (numel(blocks.box()) == 0)
      fail("the input is {}, so a block has no range", to_string(call.in(0).shape));
    const auto [scale, point] = choice.resolve(call);
    if (!(choice.rule(call).least_scale >= 0))
      fail("eps is {}, but it can't be negative", call.attrs.real("eps"));
    const Shape shape = parameter_shape(call, blocks, choice.sharing);
    return std::vector<TensorType>{{scale, shape}, {point, shape}};
  };
  op.reference = choice_reference(sharing, choice.rule);
  op.exact_fill = [sharing](const Call& call, ExactKind kind, Random random, std::span<Tensor> inputs) {
    if (kind == ExactKind::small) plant_block_ends(Blocks(call, sharing).rows(), random, inputs[0]);
    return kind == ExactKind::small;
  };
  op.generate = [sharing, draw = choice.draw](Random& random, DType dtype) {
    Shape shape = draw_shape(random, 1, 4, 1);
    Attrs attrs;
    draw_sharing(random, sharing, shape, attrs);
    draw(random, attrs);
    return Example{attrs, {TensorType{dtype, shape}}};
  };
  const auto plan = [sharing, rule = choice.rule](const Request& request) {
    return plan_choice(request, sharing, rule(request.call));
  };
  register_kernels(op, {{.name = "choose_qparams", .plan = plan, .mixed_floats = true}});
  return op;
}

constexpr double kEpsilonOfF32 = 0x1p-23;

void draw_codes_and_eps(Random& random, const char* dtype_attr, DType dtype, Attrs& attrs) {
  attrs.set(dtype_attr, std::string(name(dtype)));
  draw_code_range(random, dtype, attrs);
  if (random.chance(0.5)) attrs.set("eps", random.pick({1e-5, 0.05}));
}

Op per_tensor_choice_op(std::string op_name, Mapping mapping) {
  return choice_op({std::move(op_name),
                    Sharing::tensor,
                    {{"quant_min", AttrType::integer, kNone},
                     {"quant_max", AttrType::integer, kNone},
                     {"eps", AttrType::real, kEpsilonOfF32},
                     {"dtype", AttrType::dtype, std::string("i8")}},
                    [](Call& call) {
                      CodeRange::resolve(call.attrs, call.attrs.dtype("dtype"));
                      return std::array{DType::f64, DType::i64};
                    },
                    [mapping](const Call& call) {
                      const DType dtype = call.attrs.dtype("dtype");
                      return Rule{mapping, CodeRange::of(call.attrs, dtype), call.attrs.real("eps"),
                                  dtype == DType::u8 ? 128 : 0};
                    },
                    [](Random& random, Attrs& attrs) {
                      draw_codes_and_eps(random, "dtype", random.pick({DType::i8, DType::u8}), attrs);
                    }});
}

Op per_token_choice_op(std::string op_name, Rule rule) {
  Op op = choice_op({std::move(op_name),
                     Sharing::token,
                     {{"dtype", AttrType::dtype, std::string("i8")}},
                     [rule](Call& call) {
                       if (call.attrs.dtype("dtype") != DType::i8)
                         fail("dtype is {}, but only i8 is defined", call.attrs.text("dtype"));
                       const DType own = call.in(0).dtype == DType::f16 ? DType::f32 : call.in(0).dtype;
                       return rule.is_symmetric() ? std::array{own, own} : std::array{DType::f64, DType::i64};
                     },
                     [rule](const Call&) { return rule; },
                     [](Random&, Attrs& attrs) { attrs.set("dtype", std::string("i8")); }});
  if (rule.is_symmetric()) op.outputs[1].role = Role::data;
  return op;
}

Rule affine_rule(const Call& call) {
  const std::string& type = call.attrs.text("mapping_type");
  const CodeRange codes = CodeRange::of(call.attrs, call.attrs.dtype("target_dtype"));
  const Mapping mapping = type == "asymmetric"  ? Mapping::asymmetric
                          : type == "symmetric" ? Mapping::symmetric
                                                : Mapping::no_clipping;
  return {mapping, codes, call.attrs.real("eps"), (codes.min + codes.max + 1) / 2};
}

std::array<DType, 2> resolve_affine_choice(Call& call) {
  Attrs& attrs = call.attrs;
  const CodeRange codes = CodeRange::resolve(attrs, attrs.dtype("target_dtype"));
  if (!attrs.has("eps")) attrs.set("eps", float_format(call.in(0).dtype).min_normal);
  const DType scale = attrs.has("scale_dtype") ? attrs.dtype("scale_dtype") : call.in(0).dtype;
  const DType point = attrs.dtype("zero_point_dtype");
  if (!is_float(scale)) fail("scale_dtype is {}, but it must be a float", name(scale));
  if (!is_float(point) &&
      (wrap_integer(point, codes.min) != codes.min || wrap_integer(point, codes.max) != codes.max))
    fail("zero_point_dtype is {}, which does not hold the codes from {} to {}", name(point), codes.min,
         codes.max);
  if (affine_rule(call).mapping == Mapping::no_clipping && (codes.min >= 0 || codes.max <= 0))
    fail("symmetric_no_clipping_err needs codes of both signs, but they are {} to {}", codes.min, codes.max);
  return {scale, point};
}

Op affine_choice_op() {
  const std::vector<std::string> mappings{"asymmetric", "symmetric", "symmetric_no_clipping_err"};
  return choice_op({"choose_qparams_affine",
                    Sharing::block,
                    {{"mapping_type", AttrType::text, std::nullopt, mappings},
                     {"block_size", AttrType::integers},
                     {"target_dtype", AttrType::dtype, std::string("i8")},
                     {"quant_min", AttrType::integer, kNone},
                     {"quant_max", AttrType::integer, kNone},
                     {"eps", AttrType::real, kNone},
                     {"scale_dtype", AttrType::dtype, kNone},
                     {"zero_point_dtype", AttrType::dtype, std::string("i32")},
                     {"keepdim", AttrType::boolean, false}},
                    resolve_affine_choice,
                    affine_rule,
                    [mappings](Random& random, Attrs& attrs) {
                      const std::string mapping = random.pick(mappings);
                      const DType dtype =
                          mapping != mappings.back() && random.chance(0.3) ? DType::u8 : DType::i8;
                      attrs.set("mapping_type", mapping);
                      draw_codes_and_eps(random, "target_dtype", dtype, attrs);
                      if (random.chance(0.5)) attrs.set("scale_dtype", std::string("f32"));
                      if (random.chance(0.5))
                        attrs.set("zero_point_dtype", std::string(name(random.pick({dtype, DType::f32}))));
                      if (random.chance(0.3)) attrs.set("keepdim", true);
                    }});
}

}  // namespace

std::vector<Op> choosing_ops() {
  return {per_tensor_choice_op("choose_qparams", Mapping::asymmetric),
          per_tensor_choice_op("choose_qparams_symmetric", Mapping::symmetric),
          per_token_choice_op("choose_qparams_per_token", {Mapping::symmetric, {-127, 127}, 1e-5 / 127}),
          per_token_choice_op("choose_qparams_per_token_asymmetric",
                              {Mapping::from_nearer_end, {-128, 127}, kEpsilonOfF32}),
          affine_choice_op()};
}

}  // namespace opgate::quantize
