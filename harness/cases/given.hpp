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
  check,  ///< Only the sizes of data files are checked, unless their values might not fit their dtype.
  load,
};

/// Where a case's data files are, and how much of them to read.
struct DataFiles {
  std::string folder;
  Depth depth = Depth::load;
};

/// The values that a tensor's `data`, `file` or `hex` gives.
class Given {
 public:
  /// Nothing if the tensor has none of these keys.
  static std::optional<Given> find(const JsonReader& tensor, const DataFiles& files);

  /// The dtype in the .npy header, if there is one.
  std::optional<DType> dtype() const { return npy_ ? std::optional(npy_->dtype) : std::nullopt; }
  /// The shape from the .npy header, or from the nesting of the data.
  const std::optional<Shape>& shape() const { return shape_; }

  /// Throws Error unless the values fit. Returns nothing if the depth is `check` and the values were not
  /// read.
  std::optional<Tensor> read(DType dtype, const Shape& shape) const;
  /// The same for any format. A raw file holds the blocks of a block format.
  std::optional<Tensor> read(const ElementFormat& format, const Shape& shape) const;

 private:
  explicit Given(JsonReader json) : json_(std::move(json)) {}
  void open(const DataFiles& files);
  std::optional<Tensor> read_stored(const StoredArray& array, DType dtype, const Shape& shape) const;

  JsonReader json_;  ///< The data, or the file's name.
  bool is_hex_ = false;
  std::string path_;
  Depth depth_ = Depth::load;
  size_t byte_offset_ = 0;
  std::optional<StoredArray> npy_;
  std::optional<Shape> shape_;
};

/// The format and the bytes of the `storage` of a tensor of `dtype` values. The bytes are left out when the
/// depth is `check`.
std::pair<const ElementFormat*, Bytes> read_storage(const JsonReader& storage, DType dtype,
                                                    const DataFiles& files);

}  // namespace opgate::cases
