#pragma once

#include <array>
#include <cstdint>

namespace opgate::capture {

/// A format of images whose channels all have the same type and a whole number of bytes.
struct TexelFormat {
  enum class Number : uint8_t { unorm, snorm, uint, sint, real };

  uint32_t id = 0;  ///< Its VkFormat.
  uint32_t channels = 0;
  uint32_t channel_bytes = 0;
  Number number = Number::real;
  bool blue_first = false;

  constexpr uint32_t bytes() const { return channels * channel_bytes; }
};

/// Null for a format that the layer does not record.
inline const TexelFormat* find_texel_format(uint32_t id) {
  using enum TexelFormat::Number;
  // clang-format off
  static constexpr std::array<TexelFormat, 37> kFormats{{
      {9, 1, 1, unorm},  {10, 1, 1, snorm}, {13, 1, 1, uint},  {14, 1, 1, sint},                     // R8
      {16, 2, 1, unorm}, {17, 2, 1, snorm}, {20, 2, 1, uint},  {21, 2, 1, sint},                     // R8G8
      {37, 4, 1, unorm}, {38, 4, 1, snorm}, {41, 4, 1, uint},  {42, 4, 1, sint},                     // R8G8B8A8
      {44, 4, 1, unorm, true},                                                                       // B8G8R8A8
      {70, 1, 2, unorm}, {71, 1, 2, snorm}, {74, 1, 2, uint},  {75, 1, 2, sint},  {76, 1, 2, real},  // R16
      {77, 2, 2, unorm}, {78, 2, 2, snorm}, {81, 2, 2, uint},  {82, 2, 2, sint},  {83, 2, 2, real},  // R16G16
      {91, 4, 2, unorm}, {92, 4, 2, snorm}, {95, 4, 2, uint},  {96, 4, 2, sint},  {97, 4, 2, real},  // R16G16B16A16
      {98, 1, 4, uint},  {99, 1, 4, sint},  {100, 1, 4, real},                                       // R32
      {101, 2, 4, uint}, {102, 2, 4, sint}, {103, 2, 4, real},                                       // R32G32
      {107, 4, 4, uint}, {108, 4, 4, sint}, {109, 4, 4, real},                                       // R32G32B32A32
  }};
  // clang-format on
  for (const TexelFormat& format : kFormats) {
    if (format.id == id) return &format;
  }
  return nullptr;
}

}  // namespace opgate::capture
