#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "backends/interpreter/code/operation.hpp"

namespace opgate::interpreter {

/// A set of a workgroup's lanes. Lanes are numbered by subgroup, and within it by gl_SubgroupInvocationID.
struct Mask {
  std::array<uint64_t, kMaxLanes / 64> words{};

  bool has(uint32_t lane) const { return (words[lane / 64] >> lane % 64 & 1) != 0; }
  void add(uint32_t lane) { words[lane / 64] |= uint64_t{1} << lane % 64; }
  bool empty() const { return *this == Mask{}; }
  bool operator==(const Mask&) const = default;

  Mask operator|(Mask other) const {
    for (size_t i = 0; i < words.size(); ++i) other.words[i] |= words[i];
    return other;
  }
  Mask operator&(Mask other) const {
    for (size_t i = 0; i < words.size(); ++i) other.words[i] &= words[i];
    return other;
  }
  Mask without(Mask other) const {
    for (size_t i = 0; i < words.size(); ++i) other.words[i] = words[i] & ~other.words[i];
    return other;
  }

  /// The lowest lane of a mask that is not empty.
  uint32_t first() const {
    uint32_t word = 0;
    while (words[word] == 0) ++word;
    return 64 * word + std::countr_zero(words[word]);
  }

  template <class Visit>
  void each(Visit visit) const {
    for (uint32_t word = 0; word < words.size(); ++word) {
      for (uint64_t rest = words[word]; rest != 0; rest &= rest - 1)
        visit(64 * word + std::countr_zero(rest));
    }
  }
};

using Lanes = std::span<const uint16_t>;

/// The lanes that run the present block, in each of the forms that instructions need.
class ActiveLanes {
 public:
  /// The mask must not be empty.
  void set(const Mask& mask) {
    if (mask == mask_) return;
    mask_ = mask;
    std::fill(selector_.begin() + begin_, selector_.begin() + end_, 0);
    uint32_t count = 0;
    for (uint32_t first = 0; first < kMaxLanes; first += 64) {
      uint64_t rest = mask.words[first / 64];
      if (rest == ~uint64_t{0}) {
        for (size_t i = 0; i < 64; ++i) list_[count + i] = static_cast<uint16_t>(first + i);
        std::fill_n(&selector_[first], 64, ~0U);
        count += 64;
        continue;
      }
      for (; rest != 0; rest &= rest - 1) {
        const uint32_t lane = first + std::countr_zero(rest);
        list_[count++] = static_cast<uint16_t>(lane);
        selector_[lane] = ~0U;
      }
    }
    count_ = count;
    begin_ = list_[0] / kChunk * kChunk;
    end_ = (list_[count_ - 1] / kChunk + 1) * kChunk;
  }

  const Mask& mask() const { return mask_; }
  Lanes list() const { return {list_.data(), count_}; }
  /// For each lane, all ones if it is active and zero if not.
  const uint32_t* selector() const { return selector_.data(); }
  uint32_t begin() const { return begin_; }
  uint32_t end() const { return end_; }

  /// The OR, over the active lanes, of a function of a row's words.
  template <class Function>
  uint32_t any(const uint32_t* row, Function function) const {
    std::array<uint32_t, kChunk> found{};
    for (size_t chunk = begin_; chunk < end_; chunk += kChunk) {
      for (size_t i = 0; i < kChunk; ++i) found[i] |= function(row[chunk + i]) & selector_[chunk + i];
    }
    uint32_t all = 0;
    for (const uint32_t each : found) all |= each;
    return all;
  }
  uint32_t any(const uint32_t* row) const {
    return any(row, [](uint32_t word) { return word; });
  }
  /// The active lanes in which a row of booleans is true.
  Mask where(const uint32_t* row) const {
    constexpr std::array<uint32_t, kChunk> kBits{1, 2, 4, 8, 16, 32, 64, 128};
    Mask found;
    for (size_t chunk = begin_; chunk < end_; chunk += kChunk) {
      uint32_t bits = 0;
      for (size_t i = 0; i < kChunk; ++i) bits |= (0 - (row[chunk + i] & 1)) & kBits[i];
      found.words[chunk / 64] |= uint64_t{bits} << chunk % 64;
    }
    return found & mask_;
  }
  bool all_equal(const uint32_t* row) const {
    const uint32_t first = row[list_[0]];
    return first == row[list_[count_ - 1]] && any(row, [first](uint32_t word) { return word ^ first; }) == 0;
  }

 private:
  Mask mask_;
  std::array<uint16_t, kMaxLanes> list_{};
  std::array<uint32_t, kMaxLanes> selector_{};
  uint32_t count_ = 0;
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
};

}  // namespace opgate::interpreter
