#include "harness/cases/npy.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <string_view>

#include "support/error.hpp"

namespace opgate::cases {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = size_t{1} << 20;

std::string take_bytes(std::istream& file, size_t count) {
  std::string bytes(count, '\0');
  if (!file.read(bytes.data(), static_cast<std::streamsize>(count))) fail("the .npy header is cut off");
  return bytes;
}

/// The header is a Python dict. Returns its text, starting at the value of `key`.
std::string_view header_value(std::string_view header, std::string_view key) {
  const size_t start =
      header.find_first_not_of("'\": \t", std::min(header.find(key), header.size()) + key.size());
  if (start == std::string_view::npos) fail("the .npy header lacks '{}'", key);
  return header.substr(start);
}

void read_descr(std::string_view text, StoredArray& array) {
  if (text.starts_with('[')) fail("the array has named fields; save one plain array");
  const std::string_view descr = text.substr(0, text.find_first_of("'\""));
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  const auto found = std::ranges::find(element_formats(), code, &ElementFormat::npy_code);
  if (code.empty() || found == element_formats().end())
    fail("the array's dtype '{:.20}' is not a float, integer or bool type that opgate supports", descr);
  array.dtype = found->dtype;
  array.big_endian = descr.starts_with('>');
}

Shape read_tuple(std::string_view text) {
  const size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos)
    fail("the .npy header's shape is not a tuple");
  Shape shape;
  // Python 2 wrote an L after a size.
  for (size_t at = 1; (at = text.find_first_not_of(", L", at)) < close;) {
    const auto [end, error] = std::from_chars(&text[at], &text[close], shape.emplace_back());
    if (error != std::errc{}) fail("the .npy header's shape {:.80} is not valid", text.substr(0, close + 1));
    at = end - text.data();
  }
  check_shape(shape);
  return shape;
}

}  // namespace

std::optional<StoredArray> read_npy_header(std::istream& file) {
  std::string magic(kNpyMagic.size(), '\0');
  if (!file.read(magic.data(), static_cast<std::streamsize>(magic.size())) || magic != kNpyMagic)
    return std::nullopt;
  const int version = static_cast<unsigned char>(take_bytes(file, 2)[0]);
  if (version < 1 || version > 3) fail("it is a .npy file of version {}; versions 1 to 3 are known", version);
  const std::string length_bytes = take_bytes(file, version == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t byte = length_bytes.size(); byte-- > 0;)
    length = length << 8 | static_cast<unsigned char>(length_bytes[byte]);
  if (length > kMaxHeaderBytes) fail("the .npy header is longer than {} bytes", kMaxHeaderBytes);
  const std::string header = take_bytes(file, length);

  StoredArray array{.offset = static_cast<size_t>(file.tellg())};
  read_descr(header_value(header, "descr"), array);
  const std::string_view order = header_value(header, "fortran_order");
  array.fortran_order = order.starts_with("True");
  if (!array.fortran_order && !order.starts_with("False"))
    fail("the .npy header's fortran_order is not True or False");
  array.shape = read_tuple(header_value(header, "shape"));
  return array;
}

}  // namespace opgate::cases
