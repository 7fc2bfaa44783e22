#include "harness/import/gguf/gguf_file.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>
#include <string_view>

#include "harness/import/importer.hpp"
#include "support/error.hpp"

namespace opgate::gguf {
namespace {

/// By ggml's number for the type. The empty ones have been withdrawn.
constexpr std::array<std::string_view, 43> kTypeNames{
    "f32",   "f16",    "q4_0",  "q4_1", "",     "",        "q5_0",   "q5_1",    "q8_0",  "q8_1",   "q2_K",
    "q3_K",  "q4_K",   "q5_K",  "q6_K", "q8_K", "iq2_xxs", "iq2_xs", "iq3_xxs", "iq1_s", "iq4_nl", "iq3_s",
    "iq2_s", "iq4_xs", "i8",    "i16",  "i32",  "i64",     "f64",    "iq1_m",   "bf16",  "",       "",
    "",      "tq1_0",  "tq2_0", "",     "",     "",        "mxfp4",  "nvfp4",   "q1_0",  "q2_0"};

/// The bytes of each type of value. Strings and arrays have no fixed size.
constexpr std::array<uint64_t, 13> kValueBytes{1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
constexpr uint32_t kStringType = 8;
constexpr uint32_t kArrayType = 9;
constexpr std::array<uint32_t, 4> kUnsignedTypes{0, 2, 4, 10};
constexpr std::array<uint32_t, 4> kSignedTypes{1, 3, 5, 11};

constexpr uint64_t kLongestName = 65535;
constexpr uint32_t kMostDims = 4;
constexpr int kDeepestArray = 8;
/// Real models have a few thousand tensors and keys. A count beyond this is damage, even if a large file
/// could hold that many.
constexpr uint64_t kMostEntries = 1 << 20;
constexpr uint64_t kMostArrayItems = 1 << 26;
constexpr int64_t kMostTensorElements = int64_t{1} << 56;

class HeaderReader {
 public:
  explicit HeaderReader(std::span<const std::byte> file) : file_(file) {}

  Header read() && {
    read_version();
    const uint64_t tensors = count("tensors", 24, kMostEntries);
    const uint64_t keys = count("keys", 13, kMostEntries);
    for (uint64_t key = 0; key < keys; ++key) read_key(key);
    std::set<std::string> names;
    for (uint64_t tensor = 0; tensor < tensors; ++tensor) {
      header_.tensors.push_back(read_tensor(tensor));
      if (!names.insert(header_.tensors.back().name).second) damaged("another tensor has the same name");
    }
    place_tensors();
    return std::move(header_);
  }

 private:
  [[noreturn]] void damaged(const std::string& cause) const {
    fail("the GGUF file is damaged: in {}, {}", part_, cause);
  }

  const std::byte* take(uint64_t bytes) {
    if (bytes > file_.size() - at_) {
      fail(
          "the GGUF file is cut short or damaged: {} needs {} bytes from byte {} on, but the file has {} "
          "bytes",
          part_, bytes, at_, file_.size());
    }
    at_ += bytes;
    return file_.data() + at_ - bytes;
  }

  uint64_t number(uint64_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, take(bytes), bytes);
    return value;
  }

  /// A number of items, each of which takes at least `least_bytes`.
  uint64_t count(std::string_view items, uint64_t least_bytes, uint64_t most) {
    const uint64_t value = number(8);
    if (value > (file_.size() - at_) / least_bytes) {
      fail("the GGUF file is cut short or damaged: {} counts {} {}, but only {} bytes follow", part_, value,
           items, file_.size() - at_);
    }
    if (value > most) damaged(fmt::format("there are said to be {} {}", value, items));
    return value;
  }

  std::string text(uint64_t longest) {
    const uint64_t size = count("bytes of text", 1, longest);
    return {reinterpret_cast<const char*>(take(size)), size};
  }

  void read_version() {
    if (std::memcmp(take(4), "GGUF", 4) != 0)
      fail("this is not a GGUF file: it does not start with \"GGUF\"");
    const uint64_t version = number(4);
    if (version == 2 << 24 || version == 3 << 24)
      fail("this GGUF file is big-endian, and only little-endian ones can be read");
    if (version != 2 && version != 3)
      fail("this GGUF file has version {}, and only versions 2 and 3 can be read", version);
  }

  uint32_t value_type() {
    const auto type = static_cast<uint32_t>(number(4));
    if (type >= kValueBytes.size()) damaged(fmt::format("a value has the unknown type {}", type));
    return type;
  }

  void skip_value(uint32_t type, int depth) {
    if (type != kArrayType) {
      take(type == kStringType ? number(8) : kValueBytes[type]);
      return;
    }
    if (depth == kDeepestArray) damaged("arrays are nested too deeply");
    const uint32_t item_type = value_type();
    const uint64_t size = kValueBytes[item_type];
    const uint64_t items = count("items", size == 0 ? 8 : size, size == 0 ? kMostArrayItems : UINT64_MAX);
    if (size != 0) take(items * size);
    for (uint64_t item = 0; size == 0 && item < items; ++item) skip_value(item_type, depth + 1);
  }

  void read_key(uint64_t index) {
    part_ = fmt::format("key {}", index);
    const std::string key = text(kLongestName);
    if (key.empty()) damaged("the name is empty");
    part_ = fmt::format("the key \"{}\"", printable_name(key));
    const uint32_t type = value_type();
    const bool is_signed = std::ranges::count(kSignedTypes, type) > 0;
    if (is_signed || std::ranges::count(kUnsignedTypes, type) > 0) {
      const uint64_t value = number(kValueBytes[type]);
      if (!is_signed || value >> (8 * kValueBytes[type] - 1) == 0) header_.numbers[key] = value;
    } else if (type == kStringType && key == "general.architecture") {
      header_.architecture = text(kLongestName);
    } else {
      skip_value(type, 0);
    }
  }

  TensorInfo read_tensor(uint64_t index) {
    part_ = fmt::format("tensor {}", index);
    TensorInfo tensor{text(kLongestName)};
    part_ = fmt::format("the tensor \"{}\"", printable_name(tensor.name));
    const uint64_t dims = number(4);
    if (dims > kMostDims) damaged(fmt::format("there are {} dims, and {} is the most", dims, kMostDims));
    int64_t elements = 1;
    for (uint64_t dim = 0; dim < dims; ++dim) {
      const uint64_t size = number(8);
      if (size > static_cast<uint64_t>(kMostTensorElements / elements))
        damaged(fmt::format("the size {} is too large", size));
      tensor.shape.insert(tensor.shape.begin(), static_cast<int64_t>(size));
      elements *= std::max<int64_t>(tensor.shape.front(), 1);
    }
    tensor.type = static_cast<uint32_t>(number(4));
    tensor.offset = number(8);
    if (tensor.type < kTypeNames.size()) tensor.format = find_format(kTypeNames[tensor.type]);
    const int64_t row = tensor.shape.empty() ? 1 : tensor.shape.back();
    if (tensor.format != nullptr && row % tensor.format->block_elements != 0) {
      damaged(fmt::format("a row of {} elements is not whole blocks: a block of {} has {} elements", row,
                          tensor.format->name, tensor.format->block_elements));
    }
    return tensor;
  }

  /// Makes the offsets count from the start of the file, and checks them.
  void place_tensors() {
    part_ = "the key \"general.alignment\"";
    const auto stated = header_.numbers.find("general.alignment");
    const uint64_t alignment = stated == header_.numbers.end() ? 32 : stated->second;
    if (!std::has_single_bit(alignment) || alignment > UINT32_MAX)
      damaged(fmt::format("the value {} is not a power of two of 32 bits", alignment));
    const uint64_t start = (at_ + alignment - 1) / alignment * alignment;
    std::vector<TensorInfo*> by_offset;
    by_offset.reserve(header_.tensors.size());
    for (TensorInfo& tensor : header_.tensors) by_offset.push_back(&tensor);
    std::ranges::stable_sort(by_offset, {}, &TensorInfo::offset);
    uint64_t end = 0;
    for (TensorInfo* tensor : by_offset) {
      part_ = fmt::format("the tensor \"{}\"", printable_name(tensor->name));
      if (tensor->offset % alignment != 0)
        damaged(
            fmt::format("the offset {} is not a multiple of the alignment {}", tensor->offset, alignment));
      if (tensor->offset > INT64_MAX / 2)
        damaged(fmt::format("the offset {} lies outside the file", tensor->offset));
      tensor->offset += start;
      const uint64_t bytes = tensor->format != nullptr ? tensor->format->bytes_for(numel(tensor->shape)) : 0;
      if (bytes == 0) continue;
      if (tensor->offset + bytes > file_.size()) {
        fail(
            "the GGUF file is cut short or damaged: {} needs {} bytes from byte {} on, but the file has {} "
            "bytes",
            part_, bytes, tensor->offset, file_.size());
      }
      if (tensor->offset < end) damaged("the bytes overlap those of the tensor before it");
      end = tensor->offset + bytes;
    }
  }

  std::span<const std::byte> file_;
  uint64_t at_ = 0;
  std::string part_ = "the header";  ///< What is being read, for messages.
  Header header_;
};

}  // namespace

Header read_header(std::span<const std::byte> file) { return HeaderReader(file).read(); }

}  // namespace opgate::gguf
