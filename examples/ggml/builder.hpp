// Adds tensors to a ggml graph, and converts them to the types and layouts that ggml's ops ask for.
#pragma once

#include <ggml-cpp.h>

#include <cstddef>
#include <span>
#include <vector>

#include "device.hpp"
#include "view.hpp"

class Builder {
 public:
  struct Constant {
    ggml_tensor* tensor = nullptr;
    std::vector<std::byte> bytes;
  };

  /// There is room for this many tensors.
  Builder(const Device& device, size_t capacity);

  const Device& device() const { return device_; }
  ggml_context* context() const { return context_.get(); }
  const std::vector<Constant>& constants() const { return constants_; }

  /// The view as one of ggml's tensors. It is the base itself if it can be, because ggml fuses only nodes
  /// that read each other directly.
  ggml_tensor* tensor(const View& view) const;
  /// A dense tensor that has no memory and no values yet.
  View fresh(ggml_type type, const Dims& shape) const;
  /// A dense tensor whose values the host provides.
  template <class Element>
  View constant(ggml_type type, const Dims& shape, const std::vector<Element>& values) {
    return constant_bytes(type, shape, std::as_bytes(std::span(values)));
  }

  /// Copies in row-major order, and converts. Returns the destination, as it is afterwards.
  View copy(const View& from, const View& to) const;
  /// The same memory as `view`, for an op that must run after `writer` has written to it.
  static View after(ggml_tensor* writer, const View& view);

  // Each of these copies only if the view is not already as it asks.

  View as(ggml_type type, const View& view) const;
  /// Dense, and at the start of its base. Many of the Vulkan shaders assert that their offsets are aligned.
  View dense(const View& view) const;
  /// The elements of each row are neighbours.
  View dense_rows(const View& view) const;
  /// As `dense_rows`, with an offset that is aligned.
  View aligned_rows(const View& view) const;
  /// f32 or f16, which are the types that most of ggml's ops take. f16 only if the result is f16 too.
  View f32_or_f16(const View& view, ggml_type result) const;
  View dense_f32(const View& view) const { return dense(as(GGML_TYPE_F32, view)); }
  /// i32, which is ggml's type for indices.
  View indices(const View& view) const;
  View reshape(const View& view, const Dims& shape) const;
  /// Repeats the view along each dim until it has this shape.
  View repeat(const View& view, const Dims& shape) const;

 private:
  View constant_bytes(ggml_type type, const Dims& shape, std::span<const std::byte> bytes);

  const Device& device_;
  ggml_context_ptr context_;
  std::vector<Constant> constants_;
};

bool is_float_type(ggml_type type);

/// The low halves of a view's i64 elements, as i32. The high halves are one element further on.
View low_halves(const Builder& builder, const View& view);
