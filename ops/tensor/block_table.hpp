// The layout of each block format that opgate can decode. Only element_formats.cpp includes this.
// A run is written as {byte, bits, lanes, count, position, first, shift}.
#pragma once

#include "ops/tensor/block_scheme.hpp"

namespace opgate::block_table {

constexpr FloatField f16_at(int byte) { return {FloatField::Type::f16, byte}; }

/// Codes of one or two runs, from which `offset` is subtracted.
constexpr CodeField offset_codes(int offset, BitRun low, BitRun high = {}) {
  high.position = low.bits;
  return {{low, high}, 1 << (low.bits + high.bits), Coding::offset, offset};
}

constexpr CodeField signed_codes(BitRun run) { return {{run}, 1 << run.bits, Coding::twos_complement}; }

constexpr CodeField table_codes(std::span<const int8_t> table, BitRun run) {
  return {{run}, 1 << run.bits, Coding::table, 0, table};
}

inline constexpr std::array<int8_t, 2> kSigns{-1, 1};
inline constexpr std::array<int8_t, 16> kNonLinear{-127, -104, -83, -65, -49, -35, -22, -10,
                                                   1,    13,   25,  38,  53,  69,  89,  113};
/// Twice the values of an e2m1 float, so that they are integers. The scales are halved to match.
inline constexpr std::array<int8_t, 16> kDoubledE2m1{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// The 12 bytes in which q4_K and q5_K keep eight scales and eight minimums, of 6 bits each.
inline constexpr CodeField kSixBitScales{{{{4, 6, 4, 4}, {12, 4, 4, 4, 0, 4}, {4, 2, 4, 4, 4, 4, 6}}}, 64};
inline constexpr CodeField kSixBitMinimums{{{{8, 6, 4, 4}, {12, 4, 4, 4, 0, 4, 4}, {8, 2, 4, 4, 4, 4, 6}}},
                                           64};

// Each starts with its elements, its bytes and the size of its groups.
// clang-format off
inline constexpr BlockScheme
    kQ10{128, 18, 128, table_codes(kSigns, {2, 1, 1, 128}), f16_at(0), ScaleRule::mean},
    kQ20{64, 18, 64, offset_codes(1, {2, 2, 1, 64}), f16_at(0), ScaleRule::magnitude},
    kQ40{32, 18, 32, offset_codes(8, {2, 4, 16, 32}), f16_at(0), ScaleRule::extreme, -8},
    kQ41{32, 20, 32, offset_codes(0, {4, 4, 16, 32}), f16_at(0), ScaleRule::range, 15, f16_at(2)},
    kQ50{32, 22, 32, offset_codes(16, {6, 4, 16, 32}, {2, 1, 1, 32}), f16_at(0), ScaleRule::extreme, -16},
    kQ51{32, 24, 32, offset_codes(0, {8, 4, 16, 32}, {4, 1, 1, 32}), f16_at(0), ScaleRule::range, 31, f16_at(2)},
    kQ80{32, 34, 32, signed_codes({2, 8, 32, 32}), f16_at(0), ScaleRule::magnitude, 127},
    kQ81{32, 36, 32, signed_codes({4, 8, 32, 32}), f16_at(0), ScaleRule::magnitude, 127, {}, {}, {}, 2},
    kQ2K{256, 84, 16, offset_codes(0, {16, 2, 32, 256}), f16_at(80), ScaleRule::search, 1, f16_at(82),
         offset_codes(0, {0, 4, 16, 16}), offset_codes(0, {0, 4, 16, 16, 0, 0, 4})},
    kQ3K{256, 110, 16, offset_codes(4, {32, 2, 32, 256}, {0, 1, 32, 256}), f16_at(108), ScaleRule::search, 1, {},
         offset_codes(32, {96, 4, 8, 16}, {104, 2, 4, 16})},
    kQ4K{256, 144, 32, offset_codes(0, {16, 4, 32, 256}), f16_at(0), ScaleRule::search, 1, f16_at(2),
         kSixBitScales, kSixBitMinimums},
    kQ5K{256, 176, 32, offset_codes(0, {48, 4, 32, 256}, {16, 1, 32, 256}), f16_at(0), ScaleRule::search, 1,
         f16_at(2), kSixBitScales, kSixBitMinimums},
    kQ6K{256, 210, 16, offset_codes(32, {0, 4, 64, 256}, {128, 2, 32, 256}), f16_at(208), ScaleRule::search, 1, {},
         signed_codes({192, 8, 16, 16})},
    kQ8K{256, 292, 256, signed_codes({4, 8, 256, 256}), {FloatField::Type::f32, 0}, ScaleRule::extreme, -127,
         {}, {}, {}, 260},
    kIq4Nl{32, 18, 32, table_codes(kNonLinear, {2, 4, 16, 32}), f16_at(0), ScaleRule::refit, -127},
    kIq4Xs{256, 136, 32, table_codes(kNonLinear, {8, 4, 16, 256}), f16_at(0), ScaleRule::search, 1, {},
           offset_codes(32, {4, 4, 1, 8}, {2, 2, 1, 8})},
    kTq10{256, 54, 256, {{{{0, 0, 32, 160}, {32, 0, 16, 80, 0, 160}, {48, 0, 4, 16, 0, 240}}}, 3, Coding::offset, 1},
          f16_at(52), ScaleRule::magnitude},
    kTq20{256, 66, 256, offset_codes(1, {0, 2, 32, 256}), f16_at(64), ScaleRule::magnitude},
    kMxfp4{32, 17, 32, table_codes(kDoubledE2m1, {1, 4, 16, 32}), {FloatField::Type::half_e8m0, 0},
           ScaleRule::exponent, 8},
    kNvfp4{64, 36, 16, table_codes(kDoubledE2m1, {4, 4, 8, 64}), {}, ScaleRule::group_magnitude, 12, {},
           {{{{0, 8, 4, 4}}}, 127, Coding::half_ue4m3}},
    kF8E4m3{1, 1, 1, {{{{0, 8, 1, 1}}}, 256, Coding::e4m3}},
    kF8E5m2{1, 1, 1, {{{{0, 8, 1, 1}}}, 256, Coding::e5m2}},
    kI4{2, 1, 2, signed_codes({0, 4, 1, 2})},
    kU4{2, 1, 2, offset_codes(0, {0, 4, 1, 2})},
    kI4Plus8{2, 1, 2, offset_codes(8, {0, 4, 1, 2})},
    kI4Plus8High{2, 1, 2, offset_codes(8, {0, 4, 1, 2, 0, 0, 4, true})};
// clang-format on

}  // namespace opgate::block_table
