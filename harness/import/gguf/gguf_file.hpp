#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ops/tensor/dtype.hpp"
#include "ops/tensor/shape.hpp"

namespace opgate::gguf {

struct TensorInfo {
  std::string name;  ///< Any bytes.
  Shape shape;       ///< Outermost first. Its product fits an int64_t, but may be far above kMaxElements.
  uint32_t type = 0;
  const ElementFormat* format = nullptr;  ///< Null if `type` is unknown.
  uint64_t offset = 0;                    ///< From the start of the file.
};

/// What the header of a GGUF file says.
struct Header {
  std::string architecture;
  std::map<std::string, uint64_t> numbers;  ///< The keys whose values are integers that are not negative.
  std::vector<TensorInfo> tensors;
};

/// Reads the header, and no byte of a tensor. Every tensor of a known type is checked to lie within the file,
/// and to overlap no other. Throws Error, with the cause.
Header read_header(std::span<const std::byte> file);

}  // namespace opgate::gguf
