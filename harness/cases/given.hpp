#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "harness/cases/npy.hpp"
#include "ops/tensor/layout.hpp"
#include "ops/tensor/tensor.hpp"
#include "support/json/reader.hpp"

namespace opgate::cases {

enum class Depth : uint8_t {
  check,  ///< Data files are measured, and read only if their values could be wrong for their dtype.
  load,
};

/// Where a case's data files are, and how far to read them.
struct DataFiles {
  std::string folder;
  Depth depth = Depth::load;
};

/// The values that a tensor's `data` or `file` gives.
class Given {
 public:
  /// Nothing if the tensor has neither key.
  static std::optional<Given> find(const JsonReader& tensor, const DataFiles& files);

  /// What a .npy header says.
  std::optional<DType> dtype() const { return npy_ ? std::optional(npy_->dtype) : std::nullopt; }
  /// What a .npy header or the nesting of the data says.
  const std::optional<Shape>& shape() const { return shape_; }

  /// Throws Error unless the values fit. Nothing if the depth leaves them unread.
  std::optional<Tensor> read(DType dtype, const Shape& shape) const;

 private:
  explicit Given(JsonReader json) : json_(std::move(json)) {}
  void open(const DataFiles& files);
  std::optional<Tensor> read_stored(const StoredArray& array, DType dtype, const Shape& shape) const;

  JsonReader json_;  ///< The data, or the file's name.
  std::string path_;
  Depth depth_ = Depth::load;
  size_t byte_offset_ = 0;
  std::optional<StoredArray> npy_;
  std::optional<Shape> shape_;
};

/// A tensor's `storage`. The bytes are left out when the depth is `check`.
std::pair<Opaque, Bytes> read_storage(const JsonReader& storage, const DataFiles& files);

}  // namespace opgate::cases
