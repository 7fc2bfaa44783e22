#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace opgate::testing {

/// Writes the header of a GGUF file.
class GgufWriter {
 public:
  GgufWriter& number(const std::string& key, uint32_t value) {
    return add_key(key, raw(4, 4) + raw(value, 4));
  }
  GgufWriter& text(const std::string& key, const std::string& value) {
    return add_key(key, raw(8, 4) + sized(value));
  }
  GgufWriter& texts(const std::string& key, const std::vector<std::string>& values) {
    std::string list = raw(9, 4) + raw(8, 4) + raw(values.size(), 8);
    for (const std::string& value : values) list += sized(value);
    return add_key(key, list);
  }

  /// `shape` has its outermost size first. `type` is ggml's number.
  GgufWriter& tensor(const std::string& name, const std::vector<uint64_t>& shape, uint32_t type,
                     uint64_t bytes) {
    tensors_ += sized(name) + raw(shape.size(), 4);
    for (size_t dim = shape.size(); dim-- > 0;) tensors_ += raw(shape[dim], 8);
    tensors_ += raw(type, 4) + raw(data_bytes_, 8);
    data_bytes_ += (bytes + 31) / 32 * 32;
    ++tensor_count_;
    return *this;
  }

  /// It is padded to where the tensors start.
  std::string header() const {
    std::string bytes = "GGUF" + raw(3, 4) + raw(tensor_count_, 8) + raw(key_count_, 8) + keys_ + tensors_;
    bytes.resize((bytes.size() + 31) / 32 * 32);
    return bytes;
  }
  uint64_t data_bytes() const { return data_bytes_; }

  /// The whole file. Its bytes decode to moderate values in every format.
  std::string file() const {
    std::string bytes = header();
    for (uint64_t at = 0; at < data_bytes_; ++at) bytes += static_cast<char>(0x20 + at * 7 % 23);
    return bytes;
  }

 private:
  static std::string raw(uint64_t value, size_t bytes) {
    return {reinterpret_cast<const char*>(&value), bytes};
  }
  static std::string sized(const std::string& text) { return raw(text.size(), 8) + text; }
  GgufWriter& add_key(const std::string& key, const std::string& value) {
    keys_ += sized(key) + value;
    ++key_count_;
    return *this;
  }

  std::string keys_;
  std::string tensors_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
  uint64_t data_bytes_ = 0;
};

}  // namespace opgate::testing
