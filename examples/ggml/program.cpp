#include "program.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <span>

namespace {

/// A multiple of every back end's alignment.
constexpr size_t kPlaceAlignment = 256;
/// `time` repeats the graph within one submission, as ggml's own benchmark does, up to this many nodes.
constexpr int kMostTimedNodes = 4096;

const Translators& translators() {
  static const Translators kOps = [] {
    Translators ops;
    for (const auto add : {add_attention_ops, add_elementwise_ops, add_movement_ops, add_product_ops,
                           add_row_ops, add_window_ops})
      add(ops);
    return ops;
  }();
  return kOps;
}

size_t capacity_for(const OpgateGraph& graph) {
  size_t capacity = 0;
  for (const OpgateNode& node : std::span(graph.nodes, graph.node_count))
    capacity += 48 + 16 * (node.input_count + node.output_count);
  return capacity + 4 * graph.value_count;
}

bool only_views(const ggml_tensor* tensor) {
  return tensor->op == GGML_OP_VIEW || tensor->op == GGML_OP_RESHAPE || tensor->op == GGML_OP_PERMUTE;
}

/// The ops to which ggml's allocator gives the memory of their first input.
bool can_work_in_place(ggml_op op) {
  constexpr std::array kOps{GGML_OP_ADD,  GGML_OP_SUB,       GGML_OP_MUL,      GGML_OP_DIV,
                            GGML_OP_SQRT, GGML_OP_LOG,       GGML_OP_UNARY,    GGML_OP_SCALE,
                            GGML_OP_ROPE, GGML_OP_ROPE_BACK, GGML_OP_RMS_NORM, GGML_OP_SOFT_MAX};
  return std::ranges::count(kOps, op) > 0;
}

std::byte* start_of(const OpgateValue& value, const OpgateMemory& memory) {
  return static_cast<std::byte*>(value.tensor.data) - memory.guard_before;
}

}  // namespace

Program::Program(const Device& device, const OpgateGraph2& graph)
    : graph_(graph),
      builder_(device, capacity_for(graph.graph)),
      nodes_(ggml_new_graph_custom(builder_.context(), capacity_for(graph.graph), false)),
      values_(graph.graph.value_count) {
  const std::span nodes(graph.graph.nodes, graph.graph.node_count);
  for (const OpgateNode& node : nodes) {
    if (!translators().contains(node.op)) throw Refusal(std::string("ggml has no ") + node.op);
  }
  for (size_t value = 0; value < values_.size(); ++value) {
    const OpgateRole role = graph.graph.values[value].role;
    if (role != OPGATE_INPUT && role != OPGATE_CONSTANT) continue;
    values_[value] = layout_of(value);
    placed_.push_back({value, values_[value]->base});
  }
  for (const OpgateNode& node : nodes) add_node(node);
  allocate();
}

View Program::layout_of(size_t value) const {
  const DLTensor& given = graph_.graph.values[value].tensor;
  const OpgateMemory& memory = graph_.memories[value];
  const ggml_type type = type_of(graph_.graph.values[value], memory);
  const auto elements_in = [&](size_t bytes) {
    return static_cast<int64_t>(bytes / ggml_type_size(type)) * ggml_blck_size(type);
  };
  View view{.shape = {given.shape, given.shape + given.ndim},
            .strides = {given.strides, given.strides + given.ndim},
            .offset = elements_in(given.byte_offset)};
  require(view.count() > 0, "ops on empty tensors");
  const bool is_plain = view.is_dense() && view.offset == 0;
  view.base = builder_.fresh(type, is_plain ? view.shape : Dims{elements_in(memory.bytes)}).base;
  return view;
}

bool Program::may_overwrite(const OpgateNode& node, size_t input) const {
  const OpgateValue* value = node.inputs[input];
  size_t uses = 0;
  for (const OpgateNode& other : std::span(graph_.graph.nodes, graph_.graph.node_count))
    uses += std::ranges::count(std::span(other.inputs, other.input_count), value);
  const View& own = *values_[id_of(value)];
  const View output = layout_of(id_of(node.outputs[0]));
  return value->role == OPGATE_INPUT && uses == 1 && own.type() == output.type() &&
         own.shape == output.shape && own.strides == output.strides && own.offset == output.offset;
}

void Program::add_node(const OpgateNode& given) {
  const Device& device = builder_.device();
  Node node{.given = given, .builder = builder_};
  for (const OpgateValue* input : std::span(given.inputs, given.input_count))
    node.inputs.push_back(input == nullptr ? std::nullopt : values_[id_of(input)]);
  for (const OpgateValue* output : std::span(given.outputs, given.output_count))
    node.outputs.push_back(layout_of(id_of(output)));
  std::vector<OpgateAlias> aliases;
  node.writable = [&](size_t input) {
    if (!may_overwrite(given, input))
      return builder_.copy(node.in(input), builder_.fresh(node.out().type(), node.out().shape));
    aliases.push_back({0, input});
    return node.in(input);
  };

  const int first = ggml_graph_n_nodes(nodes_);
  const std::vector<View> results = translators().at(given.op)(node);
  if (aliases.empty() && try_in_place(node, results[0])) aliases.push_back({0, 0});
  for (size_t output = 0; output < results.size(); ++output) {
    const size_t value = id_of(given.outputs[output]);
    if (output == 0 && !aliases.empty()) {
      values_[value] = Builder::after(results[0].base, node.in(aliases[0].input));
    } else {
      store(value, results[output], node.out(output));
    }
    ggml_build_forward_expand(nodes_, values_[value]->base);
  }

  std::string kernel;
  const ggml_tensor* refused = nullptr;
  for (int index = first; index < ggml_graph_n_nodes(nodes_); ++index) {
    const ggml_tensor* step = ggml_graph_node(nodes_, index);
    if (only_views(step)) continue;
    kernel += std::string(kernel.empty() ? "" : "+") + ggml_op_desc(step);
    if (refused == nullptr && !ggml_backend_supports_op(device.backend.get(), step)) refused = step;
  }
  if (refused != nullptr)
    throw Refusal("ggml builds it as " + kernel + ", but " + device.name + " does not support that " +
                  ggml_op_desc(refused));
  described_.push_back({kernel.empty() ? "VIEW" : kernel, node.promise, aliases});
}

/// Does what ggml's functions named `_inplace` do: the result becomes a view of the first input.
bool Program::try_in_place(const Node& node, const View& result) {
  ggml_tensor* made = result.base;
  if (!builder_.device().options.in_place || !node.has(0) || node.outputs.size() != 1 ||
      !can_work_in_place(made->op) || made->view_src != nullptr || !result.is_dense() ||
      made->type != node.out().type() || !may_overwrite(node.given, 0))
    return false;
  ggml_tensor* source = made->src[0];
  ggml_tensor* memory = source->view_src != nullptr ? source->view_src : source;
  if (memory != node.in(0).base || !View::of(source).has_layout_of([&] {
        View own = node.in(0).folded();
        own.offset = 0;
        return own;
      }()))
    return false;
  made->view_src = memory;
  made->view_offs = source->view_offs;
  std::ranges::copy(source->nb, made->nb);
  return true;
}

void Program::store(size_t value, const View& result, const View& layout) {
  const bool is_output = graph_.graph.values[value].role == OPGATE_OUTPUT;
  if (!is_output && result.type() == layout.type()) {
    values_[value] = builder_.reshape(result, layout.shape);
    return;
  }
  // If the op's own result has the right layout, it goes straight into the output's memory.
  ggml_tensor* made = result.base;
  const bool is_own = made->op != GGML_OP_NONE && made->view_src == nullptr &&
                      (made->flags & GGML_TENSOR_FLAG_OUTPUT) == 0 && ggml_nelements(made) == layout.count();
  if (is_own && result.type() == layout.type() && result.has_layout_of(layout)) {
    values_[value] = result;
  } else if (result.type() == GGML_TYPE_I32 && layout.type() == GGML_TYPE_I64) {
    made = layout.base;
    const View low = builder_.copy(result, low_halves(builder_, layout));
    View high = low;
    ++high.offset;
    const View zeros = builder_.constant(GGML_TYPE_I32, layout.shape, std::vector<int32_t>(layout.count()));
    ggml_tensor* both = ggml_view_1d(builder_.context(), layout.base, 1, 0);
    both->src[1] = builder_.copy(zeros, high).base;  // So that readers wait for both copies.
    values_[value] = {both, layout.shape, layout.strides, layout.offset};
  } else {
    made = layout.base;
    values_[value] = builder_.copy(result, layout);
  }
  if (!is_output) return;
  ggml_set_output(made);
  placed_.push_back({value, made});
}

void Program::allocate() {
  ggml_backend_t backend = builder_.device().backend.get();
  size_t total = 0;
  for (Placed& placed : placed_) {
    const OpgateMemory& memory = graph_.memories[placed.value];
    const size_t size = memory.guard_before + memory.bytes + memory.guard_after;
    placed.bytes = ggml_new_tensor_1d(builder_.context(), GGML_TYPE_I8, static_cast<int64_t>(size));
    total += GGML_PAD(size, kPlaceAlignment);
  }
  for (const Builder::Constant& constant : builder_.constants())
    total += GGML_PAD(constant.bytes.size(), kPlaceAlignment);
  buffer_.reset(ggml_backend_alloc_buffer(backend, total));
  if (!buffer_) throw std::runtime_error("the device has no room for " + std::to_string(total) + " bytes");

  auto* next = static_cast<std::byte*>(ggml_backend_buffer_get_base(buffer_.get()));
  for (const Placed& placed : placed_) {
    ggml_backend_tensor_alloc(buffer_.get(), placed.bytes, next);
    ggml_backend_tensor_alloc(buffer_.get(), placed.tensor,
                              next + graph_.memories[placed.value].guard_before);
    next += GGML_PAD(ggml_nbytes(placed.bytes), kPlaceAlignment);
  }
  for (const Builder::Constant& constant : builder_.constants()) {
    ggml_backend_tensor_alloc(buffer_.get(), constant.tensor, next);
    ggml_backend_tensor_set(constant.tensor, constant.bytes.data(), 0, constant.bytes.size());
    next += GGML_PAD(constant.bytes.size(), kPlaceAlignment);
  }
  // The rest goes to ggml's own allocator, which reuses memory and works in place as it does in llama.cpp.
  intermediates_.reset(ggml_gallocr_new(ggml_backend_get_default_buffer_type(backend)));
  if (!ggml_gallocr_alloc_graph(intermediates_.get(), nodes_))
    throw std::runtime_error("the device has no room for the intermediate tensors");
}

void Program::describe(size_t node, OpgateNodeInfo& info) const {
  const Described& own = described_.at(node);
  std::snprintf(info.kernel.text, sizeof info.kernel.text, "%s", own.kernel.c_str());
  own.promise.write_to(info);
  // ggml decides what to fuse when it runs the graph, and does not tell.
  info.flags |= OPGATE_FUSED;
  info.alias_count = own.aliases.size();
  info.aliases = own.aliases.data();
}

void Program::upload() {
  for (const Placed& placed : placed_) {
    ggml_backend_tensor_set(placed.bytes,
                            start_of(graph_.graph.values[placed.value], graph_.memories[placed.value]), 0,
                            ggml_nbytes(placed.bytes));
  }
}

/// The inputs come back too, so that opgate sees whether they have changed.
void Program::download() {
  for (const Placed& placed : placed_) {
    ggml_backend_tensor_get(placed.bytes,
                            start_of(graph_.graph.values[placed.value], graph_.memories[placed.value]), 0,
                            ggml_nbytes(placed.bytes));
  }
}

void Program::compute(ggml_cgraph* graph) {
  const ggml_status status = ggml_backend_graph_compute(builder_.device().backend.get(), graph);
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

void Program::run() {
  upload();
  compute(nodes_);
  download();
}

double Program::time(int runs) {
  const int count = ggml_graph_n_nodes(nodes_);
  const size_t capacity = capacity_for(graph_.graph) + kMostTimedNodes;
  upload();
  std::chrono::duration<double, std::micro> spent{};
  for (int left = runs; left > 0;) {
    const int copies = std::clamp(kMostTimedNodes / std::max(count, 1), 1, left);
    const ggml_context_ptr context(
        ggml_init({.mem_size = ggml_graph_overhead_custom(capacity, false), .no_alloc = true}));
    ggml_cgraph* repeated = ggml_new_graph_custom(context.get(), capacity, false);
    ggml_graph_cpy(nodes_, repeated);
    for (int index = count; index < copies * count; ++index)
      ggml_graph_add_node(repeated, ggml_graph_node(nodes_, index % count));
    const auto start = std::chrono::steady_clock::now();
    compute(repeated);
    spent += std::chrono::steady_clock::now() - start;
    left -= copies;
  }
  download();
  return spent.count() / runs;
}
