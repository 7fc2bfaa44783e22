#pragma once

#include <algorithm>
#include <span>

#include "context.hpp"

namespace opgate::runtime {

/// Numbers on the host, dense and row-major whatever the layout on the device. Each has its dtype's width:
/// f16 and bf16 are passed as their bits, and bool as a byte.
class HostData {
 public:
  template <class Range>
  HostData(const Range& values) : bytes(std::as_bytes(std::span(values))) {}

  std::span<const std::byte> bytes;
};

/// `bytes` as numbers.
template <class Number>
std::vector<Number> numbers_of(const std::vector<std::byte>& bytes) {
  std::vector<Number> numbers(bytes.size() / sizeof(Number));
  std::copy(bytes.begin(), bytes.end(), std::as_writable_bytes(std::span(numbers)).begin());
  return numbers;
}

/// A buffer or a packed texture, for Commands.
class Tensor {
 public:
  /// With memory of its own.
  Tensor(const Context& context, const TensorSpec& spec);
  /// With no memory until `bind`.
  static Tensor unbound(const Context& context, const TensorSpec& spec);

  Shape shape() const;
  MemoryNeed memory_need() const;
  bool has_memory() const;
  /// A tensor can be bound only once. Tensors in one allocation overwrite one another.
  void bind(const Allocation& allocation) const;

  void write(HostData values) const;
  template <class Number>
  std::vector<Number> read() const {
    return numbers_of<Number>(read_bytes(sizeof(Number)));
  }

  /// Takes a shape that fits the one it was allocated for. Commands that use it are not recorded again.
  void resize(const Shape& shape) const;
  /// Becomes a new buffer or image: in new memory if it has its own, or else in the allocation that it is
  /// bound to, which must be large enough. Its contents are lost.
  void reallocate(const Shape& shape) const;

 private:
  friend HandleAccess;
  struct State;
  Tensor() = default;
  std::vector<std::byte> read_bytes(size_t width) const;

  std::shared_ptr<State> state_;
};

}  // namespace opgate::runtime
