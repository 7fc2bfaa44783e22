"""ONNX's reductions, norms, matrix products and attention."""

from typing import Any

from opgate_goldens.onnx_cases.node import Node, Operand, Rule, require


def _reduce(node: Node, op: str, x: Operand) -> str:
    axes = node.parameter(1, "axes")
    if not axes and node.attrs.get("noop_with_empty_axes"):
        return node.call("clone", x)
    dims = axes or list(range(node[0].dim()))
    keepdim = bool(node.attrs.get("keepdims", 1))
    if op in ("amax", "amin"):
        require(all(node[0].shape[dim] > 0 for dim in dims), f"PyTorch's {op} refuses an empty dim")
    if op != "prod":
        return node.call(op, x, dim=dims, keepdim=keepdim)
    require(len(dims) == 1 or not axes, "prod takes one dim or all")
    if len(dims) == 1:
        return node.call(op, x, dim=dims[0], keepdim=keepdim)
    return node.call("reshape", node.call(op, x), shape=node.outputs[0].shape)


def _reduction(op: str) -> Rule:
    return lambda node: _reduce(node, op, node[0])


def _sum_of_squares(node: Node) -> str:
    return _reduce(node, "sum", node.call("mul", node[0], node[0]))


def _arg(op: str) -> Rule:
    def rule(node: Node) -> str:
        require(not node.attrs.get("select_last_index"), f"{op} selects the first of equal elements")
        return node.call(
            op, node[0], dim=node.attrs.get("axis", 0), keepdim=bool(node.attrs.get("keepdims", 1))
        )

    return rule


def _cumsum(node: Node) -> str:
    require(not node.attrs.get("exclusive"), "cumsum is inclusive")
    dim = int(node[1].item())
    if not node.attrs.get("reverse"):
        return node.call("cumsum", node[0], dim=dim, dtype=node[0].dtype)
    sums = node.call("cumsum", node.call("flip", node[0], dims=[dim]), dim=dim, dtype=node[0].dtype)
    return node.call("flip", sums, dims=[dim])


def _topk(node: Node) -> list[str]:
    largest = bool(node.attrs.get("largest", 1))
    return node.call_with_outputs(
        2, "topk", node[0], k=node[1].item(), dim=node.attrs.get("axis"), largest=largest
    )


def _softmax(op: str) -> Rule:
    return lambda node: node.call(op, node[0], dim=node.attrs.get("axis", -1))


def _trailing(node: Node) -> dict[str, Any]:
    return {"normalized_shape": node[0].shape[node.attrs.get("axis", -1) :], "eps": _epsilon(node)}


def _epsilon(node: Node) -> float:
    return float(node.attrs.get("epsilon", 1e-5))


def _batch_norm(node: Node) -> str:
    require(not node.attrs.get("training_mode"), "batch_norm is for inference")
    return node.call("batch_norm", *node.inputs, training=False, eps=_epsilon(node))


def _group_norm(node: Node) -> str:
    groups = node.attrs.get("num_groups", node[0].shape[1])
    return node.call("group_norm", *node.inputs, num_groups=groups, eps=_epsilon(node))


def _gemm(node: Node) -> str:
    transposes = {"trans_a": bool(node.attrs.get("transA")), "trans_b": bool(node.attrs.get("transB"))}
    return node.call(
        "gemm", *node.inputs, alpha=node.attrs.get("alpha"), beta=node.attrs.get("beta"), **transposes
    )


def _attention(node: Node) -> str:
    require(len(node.inputs) <= 4 and len(node.outputs) == 1, "attention takes no cache and gives no scores")
    require(not node.attrs.get("softcap"), "attention has no soft cap")
    causal = bool(node.attrs.get("is_causal"))
    require(not (causal and node.optional(3) is not None), "PyTorch's attention is either causal or masked")
    packed = node[0].dim() == 3

    def heads(index: int, key: str) -> Operand:
        if not packed:
            return node[index]
        split = node.call("reshape", node[index], shape=[*node[index].shape[:2], node.attrs[key], -1])
        return node.call("transpose", split, dim0=1, dim1=2)

    operands = heads(0, "q_num_heads"), heads(1, "kv_num_heads"), heads(2, "kv_num_heads"), node.optional(3)
    attrs = {"is_causal": causal, "scale": node.attrs.get("scale"), "enable_gqa": True}
    result = node.call("scaled_dot_product_attention", *operands, **attrs)
    if not packed:
        return result
    return node.call("reshape", node.call("transpose", result, dim0=1, dim1=2), shape=node.outputs[0].shape)


RULES: dict[str, Rule] = {
    "ArgMax": _arg("argmax"),
    "ArgMin": _arg("argmin"),
    "Attention": _attention,
    "BatchNormalization": _batch_norm,
    "CumSum": _cumsum,
    "Gemm": _gemm,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "LayerNormalization": lambda node: node.call_with_outputs(
        3, "native_layer_norm", *node.inputs, **_trailing(node)
    ),
    "LogSoftmax": _softmax("log_softmax"),
    "MatMul": lambda node: node.call("matmul", *node.inputs),
    "RMSNormalization": lambda node: node.call("rms_norm", *node.inputs, **_trailing(node)),
    "ReduceL1": lambda node: _reduce(node, "sum", node.call("abs", node[0])),
    "ReduceL2": lambda node: node.call("sqrt", _sum_of_squares(node)),
    "ReduceLogSum": lambda node: node.call("log", _reduce(node, "sum", node[0])),
    "ReduceLogSumExp": _reduction("logsumexp"),
    "ReduceMax": _reduction("amax"),
    "ReduceMean": _reduction("mean"),
    "ReduceMin": _reduction("amin"),
    "ReduceProd": _reduction("prod"),
    "ReduceSum": _reduction("sum"),
    "ReduceSumSquare": _sum_of_squares,
    "Softmax": _softmax("softmax"),
    "TopK": _topk,
}
