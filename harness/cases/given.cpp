#include "harness/cases/given.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "harness/cases/fields.hpp"
#include "harness/cases/numbers.hpp"
#include "ops/tensor/storage.hpp"
#include "support/text/strings.hpp"

namespace opgate::cases {
namespace {

constexpr size_t kMaxStorageBytes = (size_t{1} << 32) - 1;

Shape nesting_of(const Json& data) {
  Shape shape;
  for (const auto* list = data.get_if<Json::Array>(); list != nullptr;) {
    shape.push_back(std::ssize(*list));
    list = list->empty() ? nullptr : list->front().get_if<Json::Array>();
  }
  return shape;
}

std::string misfit(DType dtype, WideFloat value) {
  return fmt::format("{} does not fit {}, which holds the integers from {} to {}",
                     dump_json(number_json(value)), name(dtype), lowest_integer(dtype),
                     highest_integer(dtype));
}

uint64_t read_element(const JsonReader& json, DType dtype) {
  const WideFloat value = read_number(json);
  if (!holds(dtype, value)) json.fail("{}", misfit(dtype, value));
  // A large number with a point or an exponent, or past 64 bits, was rounded when it was parsed.
  if (!is_float(dtype) && !json.value().is_integer() && std::abs(value) >= 0x1p53_wide) {
    json.expected("an integer of at most 64 bits, with no point or exponent");
  }
  return encode_value(dtype, value);
}

void read_nested(const JsonReader& json, std::span<const int64_t> nesting, DType dtype,
                 std::vector<uint64_t>& elements) {
  if (nesting.empty()) return elements.push_back(read_element(json, dtype));
  const std::vector<JsonReader> items = json.elements();
  if (std::ssize(items) != nesting[0]) {
    json.fail("this list has {} items, but the first has {}", items.size(), nesting[0]);
  }
  for (const JsonReader& item : items) read_nested(item, nesting.subspan(1), dtype, elements);
}

/// Values may be flat, or lack dims of size 1. Any other change of shape is more likely a mistake.
void check_arrangement(const JsonReader& place, Shape given, Shape shape) {
  const std::string shapes =
      fmt::format("the values have the shape {}, but the tensor has {}", to_string(given), to_string(shape));
  if (numel(given) != numel(shape)) place.fail("{}: {} values, not {}", shapes, numel(given), numel(shape));
  if (given.size() <= 1 || numel(shape) == 0) return;
  std::erase(given, 1);
  std::erase(shape, 1);
  if (given != shape) place.fail("{}", shapes);
}

/// Files written on Windows name folders with backslashes.
std::string data_path(const JsonReader& file, const DataFiles& files) {
  std::string name = file.string();
  std::ranges::replace(name, '\\', '/');
  return std::filesystem::path(files.folder) / name;
}

/// Any bytes can be read as raw values, so only the extension shows that a file is a text or an archive.
bool is_other_format(const std::string& path) {
  constexpr std::array<std::string_view, 9> kExtensions{".csv", ".tsv", ".txt", ".json",       ".npz",
                                                        ".pt",  ".pth", ".pb",  ".safetensors"};
  return std::ranges::count(kExtensions, lowercase(std::filesystem::path(path).extension().string())) > 0;
}

size_t size_of_file(const JsonReader& place, const std::string& path) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(path, error);
  if (error) place.fail("{} can't be read: {}", path, error.message());
  return size;
}

void read_bytes(const JsonReader& place, const std::string& path, size_t offset, std::span<std::byte> bytes) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset));
  if (!file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    place.fail("{} can't be read", path);
}

/// Converts the bytes of a file to the form of a host tensor: little-endian, row-major, a bool 0 or 1.
void normalize(Tensor& tensor, const StoredArray& array) {
  const std::span<std::byte> bytes = tensor.bytes();
  const size_t width = size_of(array.dtype);
  for (size_t at = 0; array.big_endian && at < bytes.size(); at += width)
    std::ranges::reverse(bytes.subspan(at, width));
  if (array.dtype == DType::boolean) {
    for (std::byte& flag : bytes) flag = flag != std::byte{0} ? std::byte{1} : std::byte{0};
  }
  if (!array.fortran_order) return;
  TensorDesc desc{array.dtype, array.shape, {.kind = LayoutKind::ordered}};
  for (int64_t dim = desc.rank(); dim-- > 0;) desc.layout.order.push_back(dim);
  std::ranges::copy(gather(desc, bytes).bytes(), bytes.begin());
}

Tensor converted(const JsonReader& place, const Tensor& stored, DType dtype) {
  Tensor tensor(dtype, stored.shape());
  for (int64_t index = 0; index < tensor.numel(); ++index) {
    const WideFloat value = element_value(stored, index);
    if (!holds(dtype, value))
      place.fail("element {} of the {} array: {}", index, name(stored.dtype()), misfit(dtype, value));
    tensor.set_bits(index, encode_value(dtype, value));
  }
  return tensor;
}

Bytes read_hex(const JsonReader& json) {
  const std::string& text = json.string();
  if (text.size() % 2 != 0) json.expected("two hexadecimal digits a byte");
  Bytes bytes(text.size() / 2);
  for (size_t at = 0; at < bytes.size(); ++at) {
    const char* digits = &text[2 * at];
    uint8_t byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)
      json.expected("two hexadecimal digits a byte");
    bytes[at] = std::byte{byte};
  }
  return bytes;
}

}  // namespace

std::optional<Given> Given::find(const JsonReader& tensor, const DataFiles& files) {
  const auto data = tensor.find("data");
  const auto file = tensor.find("file");
  const auto offset = tensor.find("byte_offset");
  if (data && file) tensor.fail(R"(give "data" or "file", not both)");
  if (offset && !file) offset->fail(R"(this needs a "file")");
  if (const auto hex = tensor.find("hex")) {
    if (data || file) hex->fail(R"(give only one of "data", "file" and "hex")");
    Given given(*hex);
    given.is_hex_ = true;
    return given;
  }
  if (!data && !file) return std::nullopt;
  Given given(data ? *data : *file);
  if (offset) given.byte_offset_ = offset->integer(0, INT64_MAX);
  if (file) {
    given.open(files);
  } else {
    given.shape_ = nesting_of(data->value());
    at_place(*data, [&] { check_shape(*given.shape_); });
  }
  return given;
}

void Given::open(const DataFiles& files) {
  path_ = data_path(json_, files);
  depth_ = files.depth;
  size_of_file(json_, path_);
  std::ifstream file(path_, std::ios::binary);
  if (!file) json_.fail("{} can't be read: {}", path_, std::strerror(errno));
  if (byte_offset_ == 0 && is_other_format(path_)) {
    json_.fail("{} is neither a .npy nor raw values; save the array with numpy.save", path_);
  }
  try {
    npy_ = read_npy_header(file);
  } catch (const Error& error) {
    json_.fail("{}: {}", path_, error.what());
  }
  if (!npy_ && lowercase(path_).ends_with(".npy")) json_.fail("{} does not start as a .npy file does", path_);
  if (!npy_) return;
  if (byte_offset_ != 0) json_.fail("\"byte_offset\" is for raw files, and {} is a .npy file", path_);
  shape_ = npy_->shape;
}

std::optional<Tensor> Given::read(DType dtype, const Shape& shape) const {
  if (is_hex_) return read(format_of(dtype), shape);
  if (shape_) check_arrangement(json_, *shape_, shape);
  if (!path_.empty())
    return read_stored(npy_.value_or(StoredArray{dtype, shape, false, false, byte_offset_}), dtype, shape);
  // The shape came from the first list at each depth, so it may be far larger than the data. Read the data
  // before allocating the tensor.
  std::vector<uint64_t> elements;
  read_nested(json_, *shape_, dtype, elements);
  Tensor tensor(dtype, shape);
  for (int64_t index = 0; index < tensor.numel(); ++index) tensor.set_bits(index, elements[index]);
  return tensor;
}

std::optional<Tensor> Given::read(const ElementFormat& format, const Shape& shape) const {
  if (!is_hex_ && (!format.is_block() || path_.empty() || npy_)) {
    if (!format.encodes())
      json_.fail("values can't be encoded as {}: give its blocks as a raw file", format.name);
    return read(format.dtype, shape);
  }
  const TensorDesc desc{format.dtype, shape, {}, format.is_block() ? &format : nullptr};
  Bytes bytes;
  if (is_hex_) {
    bytes = read_hex(json_);
    if (bytes.size() != desc.storage_bytes())
      json_.fail("these are {} bytes, but {} has {}", bytes.size(), to_string(desc), desc.storage_bytes());
  } else {
    const size_t size = size_of_file(json_, path_);
    if (size < byte_offset_ + desc.storage_bytes()) {
      json_.fail("{} has {} bytes, but {} needs {} from byte {} on", path_, size, to_string(desc),
                 desc.storage_bytes(), byte_offset_);
    }
    if (depth_ == Depth::check) return std::nullopt;
    bytes.resize(desc.storage_bytes());
    read_bytes(json_, path_, byte_offset_, bytes);
  }
  if (!format.is_block()) return gather(desc, bytes);
  if (format.decodes()) return from_blocks(format, shape, std::move(bytes));
  // The process that runs the case has the plugin, and decodes the blocks in `stored_as`.
  Tensor tensor(format.dtype, shape);
  tensor.set_blocks(std::move(bytes));
  return tensor;
}

std::optional<Tensor> Given::read_stored(const StoredArray& array, DType dtype, const Shape& shape) const {
  const size_t size = size_of_file(json_, path_);
  const size_t needed = numel(shape) * size_of(array.dtype);
  if (size < array.offset + needed) {
    json_.fail("{} has {} bytes, but {}{} needs {} from byte {} on", path_, size, name(array.dtype),
               to_string(shape), needed, array.offset);
  }
  if (dtype == DType::bf16 && is_integer(array.dtype) && size_of(array.dtype) == 2) {
    json_.fail("{} holds {}, which may be bf16's bits or its values; save them as float32, or as a raw file",
               path_, name(array.dtype));
  }
  if (depth_ == Depth::check && (array.dtype == dtype || is_float(dtype))) return std::nullopt;
  Tensor stored(array.dtype, shape);
  read_bytes(json_, path_, array.offset, stored.bytes());
  normalize(stored, array);
  if (array.dtype != dtype) return converted(json_, stored, dtype);
  return stored;
}

std::pair<const ElementFormat*, Bytes> read_storage(const JsonReader& storage, DType dtype,
                                                    const DataFiles& files) {
  storage.check_keys({"format", "file", "hex", "bytes"});
  const std::string format = storage.at("format").string();
  if (format.empty()) storage.at("format").expected("the format's name");
  if (const auto hex = storage.find("hex")) {
    if (storage.find("file")) storage.fail(R"(give "hex" or "file", not both)");
    const Bytes bytes = read_hex(*hex);
    return {&storage_format(format, dtype, bytes.size()), bytes};
  }
  const JsonReader file = storage.at("file");
  const std::string path = data_path(file, files);
  const size_t size = size_of_file(file, path);
  if (size > kMaxStorageBytes) file.fail("{} has more than {} bytes", path, kMaxStorageBytes);
  Bytes bytes(files.depth == Depth::load ? size : 0);
  read_bytes(file, path, 0, bytes);
  return {&storage_format(format, dtype, size), std::move(bytes)};
}

}  // namespace opgate::cases
