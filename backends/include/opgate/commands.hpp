#pragma once

#include <array>
#include <optional>

#include "tensor.hpp"

namespace opgate::runtime {

using Scalar = std::variant<int32_t, uint32_t, float>;

/// A uniform block's scalars, in order. The shader's own offsets are used, so there is no padding to add.
class Parameters {
 public:
  explicit Parameters(const std::vector<Scalar>& scalars);
  /// The next submit uses these values. The commands are not recorded again.
  void set(const std::vector<Scalar>& scalars) const;

 private:
  friend HandleAccess;
  struct State;
  std::shared_ptr<State> state_;
};

// How a dispatch uses a tensor. Barriers are placed according to these.
struct Read {
  Tensor tensor;
};
struct Write {
  Tensor tensor;
};
struct ReadWrite {
  Tensor tensor;
};
using Binding = std::variant<Read, Write, ReadWrite, Parameters>;

using Grid = std::array<int64_t, 3>;

/// A list of work that is recorded at its first submit, and after that only if it has grown, a tensor has
/// been reallocated, or a new shape needs another kernel.
class Commands {
 public:
  explicit Commands(const Context& context);

  /// The bindings are those of set 0, in order. Returns the dispatch's number, for `set_grid`.
  size_t dispatch(const Shader& shader, const std::vector<Binding>& bindings, const Grid& workgroups) const;
  void set_grid(size_t dispatch, const Grid& workgroups) const;

  /// Runs a shader that is built on each_element.glsl, over tensors of any dtype and layout. The inputs are
  /// named as in the shader, and broadcast to the output, `y`.
  void each_element(const Shader& shader, const std::vector<std::pair<std::string, Tensor>>& inputs,
                    const Tensor& y) const;

  /// Runs an op with a built-in kernel. The outputs must have the shapes that it gives.
  void op(const std::string& name, std::vector<std::optional<Tensor>> inputs, std::vector<Tensor> outputs,
          const Attributes& attributes = {}) const;

  /// Writes a copy of the values at this point of every submit.
  void upload(const Tensor& tensor, HostData values) const;

  /// Runs the list and waits. Returns the device's time in microseconds.
  double submit() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace opgate::runtime
