#pragma once

#include "tensor.hpp"

namespace opgate::runtime {

/// One of a graph's values.
struct Value {
  size_t index = 0;

  auto operator<=>(const Value&) const = default;
};

/// A value that is not a tensor. std::monostate stands for None.
using Datum = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<bool>,
                           std::vector<int64_t>, std::vector<double>, std::vector<Value>>;

struct CallOptions {
  Attributes attributes{};            ///< By name, besides those among the arguments.
  std::string layout = "contiguous";  ///< Of the outputs.
  std::string kernel{};               ///< A built-in variant; empty for the best.
};

/// The graph that a case file builds. It takes no device memory before `prepare`, and can't grow after it.
class Graph {
 public:
  explicit Graph(const Context& context);

  Value input(const TensorSpec& spec) const;
  /// The values are copied now, and uploaded and packed once.
  Value constant(const TensorSpec& spec, HostData values) const;
  Value add(Datum datum) const;

  /// Adds a node, and returns its output, or a list if it has several. The op is named as in a case file,
  /// "aten.add.Tensor" included, and the arguments are in ATen's order.
  Value call(const std::string& op, const std::vector<Value>& arguments,
             const CallOptions& options = {}) const;
  /// Keeps a tensor, or each of a list, for `read`.
  void output(Value value) const;

  /// Tensors in one slot share memory, and the planner leaves them alone. The caller must make sure that
  /// their lifetimes don't overlap. An input in a slot is uploaded just before its first reader.
  void set_slot(Value tensor, int slot) const;

  bool is_tensor(Value value) const;
  /// The contents of a value that is not a tensor.
  Datum get(Value value) const;
  Shape shape(Value tensor) const;

  /// Plans the memory, uploads the constants and records the commands.
  void prepare() const;
  void write(Value input, HostData values) const;
  /// Runs the graph and waits. Returns the device's time in microseconds.
  double run() const;
  template <class Number>
  std::vector<Number> read(Value output) const {
    return numbers_of<Number>(read_bytes(output, sizeof(Number)));
  }

  /// Gives inputs new shapes, and infers the rest. All inputs must then be written again. Within the
  /// prepared sizes it neither allocates nor records.
  void resize(const std::map<Value, Shape>& shapes) const;

 private:
  struct State;
  std::vector<std::byte> read_bytes(Value output, size_t width) const;

  std::shared_ptr<State> state_;
};

}  // namespace opgate::runtime
