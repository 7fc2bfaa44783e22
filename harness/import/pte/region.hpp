#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace opgate::pte {

/// Some bytes of a file. Every access is checked, and throws Error, naming `what`, if it leaves them.
struct Region {
  std::string_view path;
  std::span<const std::byte> bytes;
  uint64_t offset = 0;  ///< Of `bytes` in the file.

  Region part(uint64_t start, uint64_t size, std::string_view what) const;
  /// The bytes from `start` to the end.
  Region rest(uint64_t start, std::string_view what) const;
  /// A little-endian number of `size` bytes.
  uint64_t number(uint64_t start, size_t size, std::string_view what) const;
  /// The four letters that name a format and its version, or fewer if the bytes end before.
  std::string_view tag(uint64_t start) const;
  /// Throws Error unless the tag is `wanted`. If only its last two letters differ, the message says that
  /// `what` has another version.
  void expect_tag(uint64_t start, std::string_view wanted, std::string_view what) const;
};

}  // namespace opgate::pte
