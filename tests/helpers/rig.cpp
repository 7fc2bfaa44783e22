#include "tests/helpers/rig.hpp"

#include "ops/tensor/storage.hpp"

namespace opgate::testing {
namespace {

/// Opens backends on demand, and closes them before the layer's own statics are destroyed.
class Backends : public ::testing::Environment {
 public:
  VulkanBackend& get(bool staging) {
    auto& backend = backends_[staging ? 1 : 0];
    if (!backend) backend = make_vulkan_backend({.validate = true, .staging = staging});
    return *backend;
  }
  void TearDown() override { backends_ = {}; }

 private:
  std::array<std::unique_ptr<VulkanBackend>, 2> backends_;
};

auto* const kBackends = static_cast<Backends*>(::testing::AddGlobalTestEnvironment(new Backends));

}  // namespace

VulkanBackend& direct_backend() { return kBackends->get(false); }
VulkanBackend& staged_backend() { return kBackends->get(true); }

TensorDesc desc_of(Shape shape, const std::string& layout, DType dtype) {
  return {dtype, std::move(shape), parse_layout(layout)};
}

Dispatch glsl_dispatch(const std::string& body, std::vector<Binding> bindings, Grid grid) {
  return {.recorded = {.kernel = "mine",
                       .shader = {.path = "mine.comp",
                                  .code = std::make_shared<std::string>("#version 460\n" + body)},
                       .bindings = std::move(bindings)},
          .live = {.workgroups = grid}};
}

ValueId add_planned(Graph& graph, const std::vector<ValueId>& inputs, const TensorDesc& output,
                    const Planner& planner) {
  const Kernel kernel{.name = "mine",
                      .plan = [planner](const Request& request) { return planner(request.call); },
                      .images = true,
                      .mixed_floats = true};
  // `add` and `clone` infer a shape again after a resize, which a custom op can't.
  const bool follows = !inputs.empty() && inputs.size() <= 2 &&
                       graph.value(inputs[0]).desc.shape == output.shape &&
                       graph.value(inputs[0]).desc.dtype == output.dtype;
  return graph.add_node(
      {.op = &find_op(!follows             ? "custom.test"
                      : inputs.size() == 1 ? "clone"
                                           : "add"),
       .inputs = {inputs.begin(), inputs.end()},
       .outputs = {{output.dtype, follows ? std::nullopt : std::optional(output.shape), output.layout}},
       .kernel = {.user = std::make_shared<Kernel>(kernel)}})[0];
}

ValueId add_op(Graph& graph, const std::string& op, const std::vector<ValueId>& inputs,
               const std::string& layout) {
  return graph.add_node({.op = &find_op(op),
                         .inputs = {inputs.begin(), inputs.end()},
                         .outputs = {{.layout = parse_layout(layout)}}})[0];
}

ValueId add_input(Graph& graph, const TensorDesc& desc, Value::Kind kind) {
  return graph.add_input({.name = "in" + std::to_string(graph.inputs().size()), .desc = desc, .kind = kind});
}

Graph graph_of(const Plan& plan, const std::vector<TensorDesc>& inputs, const TensorDesc& output) {
  Graph graph;
  for (const TensorDesc& input : inputs) add_input(graph, input);
  graph.add_output(add_planned(graph, graph.inputs(), output, [plan](const Call&) { return plan; }));
  return graph;
}

void put(Executable& executable, const Graph& graph, ValueId value, const std::vector<double>& values) {
  const TensorDesc& desc = graph.value(value).desc;
  Bytes bytes(desc.storage_bytes());
  scatter(tensor_of(desc.dtype, desc.shape, values), desc, bytes);
  executable.write(value, bytes);
}

std::vector<double> get(Executable& executable, const Graph& graph, ValueId value) {
  const TensorDesc& desc = graph.value(value).desc;
  Bytes bytes(desc.storage_bytes());
  executable.read(value, bytes);
  return values_of(gather(desc, bytes));
}

std::vector<double> ramp(int64_t count, double first, double step) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = first + static_cast<double>(i) * step;
  return values;
}

}  // namespace opgate::testing
