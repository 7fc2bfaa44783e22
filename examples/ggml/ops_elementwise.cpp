// Functions of one element, the gated activations, and arithmetic on two tensors.

#include <limits>
#include <utility>

#include "node.hpp"

namespace {

using UnaryMaker = std::function<ggml_tensor*(Node&, ggml_tensor*)>;

/// For the ops whose kernels assume that only the rows of a tensor have gaps between them.
View with_even_rows(const Builder& builder, const View& view) {
  const View rows = builder.aligned_rows(view);
  return ggml_is_contiguous_1(builder.tensor(rows)) ? rows : builder.dense(rows);
}

Translator unary(const UnaryMaker& make, bool takes_any_rows = true) {
  return [=](Node& node) -> Results {
    const Builder& builder = node.builder;
    const View input = builder.f32_or_f16(node.in(0), node.out().type());
    return {node.result(
        make(node, builder.tensor(takes_any_rows ? builder.dense_rows(input) : builder.dense(input))))};
  };
}

ggml_tensor* make_gelu(Node& node, ggml_tensor* input) {
  if (node.text("approximate") == "none") return ggml_gelu_erf(node.context(), input);
  promise_gelu_table(node.promise, node.builder.device().traits);
  return ggml_gelu(node.context(), input);
}

ggml_tensor* make_clamp(Node& node, ggml_tensor* input) {
  require(!node.has(1) && !node.has(2), "CLAMP between tensors");
  const auto limit = [&](const std::string& name, float otherwise) {
    return node.is_set(name)            ? node.real(name)
           : node.is_set(name + "_val") ? node.real(name + "_val")
                                        : otherwise;
  };
  const float largest = std::numeric_limits<float>::max();
  const float low = limit("min", node.is("relu6") ? 0 : -largest);
  const float high = limit("max", node.is("relu6") ? 6 : largest);
  require(low <= high, "CLAMP whose lower limit is above the upper one");
  // ggml_clamp always writes over its input.
  return ggml_clamp(node.context(), ggml_cont(node.context(), input), low, high);
}

Translator gated(ggml_glu_op op) {
  return [=](Node& node) -> Results {
    const Builder& builder = node.builder;
    const bool is_oai = op == GGML_GLU_OP_SWIGLU_OAI;
    const bool keeps_f16 = !is_oai && (!node.has(1) || node.in(1).type() == node.in(0).type());
    const auto operand = [&](const View& view) {
      return builder.tensor(
          with_even_rows(builder, builder.f32_or_f16(view, keeps_f16 ? node.out().type() : GGML_TYPE_F32)));
    };
    const bool swapped = node.is_set("swapped") && node.integer("swapped") != 0;
    if (op == GGML_GLU_OP_GEGLU || op == GGML_GLU_OP_GEGLU_QUICK) {
      promise_gelu_table(node.promise, builder.device().traits);
      if (swapped && node.has(1) && !node.promise.operands.empty()) node.promise.operands = {{"in1", "f16"}};
    }
    if (!node.has(1) && !is_oai)
      return {node.result(ggml_glu(node.context(), operand(node.in(0)), op, swapped))};

    const int64_t width = node.out().size(-1);
    View gate = node.has(1) ? node.in(0) : node.in(0).sliced(-1, 0, width);
    View other = node.has(1) ? node.in(1) : node.in(0).sliced(-1, width, width);
    require(gate.shape == other.shape, "GLU that broadcasts");
    if (swapped) std::swap(gate, other);
    return {node.result(is_oai ? ggml_swiglu_oai(node.context(), operand(gate), operand(other),
                                                 node.real("alpha"), node.real("limit"))
                               : ggml_glu_split(node.context(), operand(gate), operand(other), op))};
  };
}

/// ggml repeats the second operand to the shape of the first, and the result has the type of the first.
Translator binary(decltype(&ggml_add) op) {
  return [=](Node& node) -> Results {
    const Builder& builder = node.builder;
    require(!node.is_set("rounding_mode"), "division that rounds");
    View left = node.in(0);
    View right = node.is_set("alpha") ? scaled(node, node.in(1), node.real("alpha")) : node.in(1);
    const int64_t count = node.out().count();
    if ((op == ggml_add || op == ggml_mul) && left.count() != count) std::swap(left, right);

    left = builder.f32_or_f16(left, node.out().type());
    // The CPU back end has no kernel for an f32 first operand with an f16 second one.
    right = builder.f32_or_f16(right, builder.device().traits.cpu ? left.type() : GGML_TYPE_F16);
    left = builder.dense_rows(builder.repeat(left.with_rank(node.out().rank()), node.out().shape));
    if (left.rank() > GGML_MAX_DIMS && right.count() == count) {
      left = builder.reshape(left, {count});
      right = builder.reshape(right, {count});
    }
    return {node.result(op(node.context(), builder.tensor(left.with_rank(GGML_MAX_DIMS)),
                           builder.tensor(right.with_rank(GGML_MAX_DIMS))))};
  };
}

}  // namespace

void add_elementwise_ops(Translators& ops) {
  // `round` is missing because ggml rounds a tie away from zero, and opgate's op rounds it to an even number.
  const std::map<std::string, decltype(&ggml_abs)> plain{{"abs", ggml_abs},
                                                         {"neg", ggml_neg},
                                                         {"sign", ggml_sgn},
                                                         {"floor", ggml_floor},
                                                         {"ceil", ggml_ceil},
                                                         {"trunc", ggml_trunc},
                                                         {"sqrt", ggml_sqrt},
                                                         {"exp", ggml_exp},
                                                         {"expm1", ggml_expm1},
                                                         {"log", ggml_log},
                                                         {"tanh", ggml_tanh},
                                                         {"sin", ggml_sin},
                                                         {"cos", ggml_cos},
                                                         {"relu", ggml_relu},
                                                         {"silu", ggml_silu},
                                                         {"sigmoid", ggml_sigmoid},
                                                         {"hardsigmoid", ggml_hardsigmoid},
                                                         {"hardswish", ggml_hardswish}};
  for (const auto& [name, make] : plain)
    ops[name] = unary([make = make](Node& node, ggml_tensor* input) { return make(node.context(), input); });
  ops["gelu"] = unary(make_gelu);
  for (const char* name : {"clamp", "hardtanh", "relu6"}) ops[name] = unary(make_clamp);
  ops["leaky_relu"] = unary(
      [](Node& node, ggml_tensor* input) {
        return ggml_leaky_relu(node.context(), input, node.real("negative_slope"), false);
      },
      false);
  ops["elu"] = unary([](Node& node, ggml_tensor* input) {
    require(node.real("alpha") == 1 && node.real("scale") == 1 && node.real("input_scale") == 1,
            "ELU with parameters");
    return ggml_elu(node.context(), input);
  });
  ops["softplus"] = unary([](Node& node, ggml_tensor* input) {
    require(node.real("beta") == 1 && node.real("threshold") == 20, "SOFTPLUS with parameters");
    return ggml_softplus(node.context(), input);
  });

  ops["reglu"] = gated(GGML_GLU_OP_REGLU);
  ops["geglu"] = gated(GGML_GLU_OP_GEGLU);
  ops["geglu_erf"] = gated(GGML_GLU_OP_GEGLU_ERF);
  ops["geglu_quick"] = gated(GGML_GLU_OP_GEGLU_QUICK);
  ops["swiglu"] = gated(GGML_GLU_OP_SWIGLU);
  ops["swiglu_oai"] = gated(GGML_GLU_OP_SWIGLU_OAI);

  ops["add"] = ops["tiled_add"] = binary(ggml_add);
  ops["sub"] = ops["tiled_sub"] = binary(ggml_sub);
  ops["mul"] = ops["tiled_mul"] = binary(ggml_mul);
  ops["div"] = ops["tiled_div"] = binary(ggml_div);
}
