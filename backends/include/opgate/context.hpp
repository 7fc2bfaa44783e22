#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "counters.hpp"

namespace opgate::runtime {

/// Internal: gives the library access to the state of its handles.
struct HandleAccess;

using Shape = std::vector<int64_t>;

/// Dtypes and layouts have the names that they have in case files.
struct TensorSpec {
  Shape shape{};
  std::string dtype = "f32";
  std::string layout = "contiguous";
};

using Attribute = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<double>>;
using Attributes = std::map<std::string, Attribute>;

/// A compute shader, which is compiled when it is first submitted.
class Shader {
 public:
  /// The same shader, with one more macro defined.
  Shader with(const std::string& macro, const std::string& value = "1") const;

 private:
  friend HandleAccess;
  struct State;
  std::shared_ptr<const State> state_;
};

struct MemoryNeed {
  size_t bytes = 0;
  size_t alignment = 1;

  /// The size and alignment that satisfy both.
  MemoryNeed operator|(const MemoryNeed& other) const;
};

/// Device memory that tensors can be bound to. It is freed when neither a handle nor a tensor holds it.
class Allocation {
 public:
  size_t bytes() const;

 private:
  friend HandleAccess;
  struct State;
  std::shared_ptr<State> state_;
};

struct ContextOptions {
  std::string device{};   ///< An index, or part of a name; empty for the best.
  bool validate = false;  ///< An error from the Khronos validation layer is thrown.
};

/// One Vulkan device.
class Context {
 public:
  explicit Context(const ContextOptions& options = {});

  std::string device_name() const;
  Counters counters() const;

  Allocation allocate(const MemoryNeed& need) const;

  /// `code` is GLSL or SPIR-V. The name must be new.
  void register_shader(const std::string& name, std::string code) const;
  /// A registered shader, or a built-in one by the name of its file, such as "repack".
  Shader shader(const std::string& name) const;

 private:
  friend HandleAccess;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace opgate::runtime
