#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/backend.hpp"
#include "backends/interpreter/checks/inspector.hpp"

namespace opgate::interpreter {

/// A tensor's storage with its guards. Shaders reach only the storage: an access outside it is a finding, and
/// changes nothing.
class TensorMemory {
 public:
  /// It starts unset, and filled with 0xff bytes.
  TensorMemory(const std::string& name, TensorDesc desc, Guards guards, Inspector& inspector);

  const TensorDesc& desc() const { return desc_; }
  Memory& memory() { return memory_; }

  /// These move the guards too, as Executable's do. Writing does not change which bits are defined.
  void write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);

  void unset(Inspector& inspector);
  /// Defines the elements. The gaps and unused lanes between them are defined only if `with_padding`.
  void define(bool with_padding, Inspector& inspector);
  void check_output(size_t output, Inspector& inspector) const;

 private:
  /// Each element's or block's index in the storage. Empty if they fill it in order.
  std::vector<int64_t> element_addresses() const;
  void check_size(size_t bytes) const;

  TensorDesc desc_;
  Memory memory_;
  std::vector<std::byte> before_;
  std::vector<std::byte> after_;
};

}  // namespace opgate::interpreter
