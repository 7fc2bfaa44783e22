#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace opgate {

/// A counter-based generator: the same key gives the same bits on every machine, in any order.
class Random {
 public:
  explicit constexpr Random(uint64_t key) : key_(mix(key)) {}

  /// Returns an independent stream of random numbers.
  constexpr Random fork(uint64_t stream) const { return Random(key_ ^ mix(stream + kStep)); }
  Random fork(std::string_view stream) const;

  /// Returns random number `counter` of this stream, without changing what `next` returns.
  constexpr uint64_t at(uint64_t counter) const { return mix(key_ + (counter + 1) * kStep); }

  constexpr uint64_t next() { return at(position_++); }
  /// Returns a copy of this stream that has skipped `draws` numbers. Each function below uses one number.
  constexpr Random after(uint64_t draws) const {
    Random later = *this;
    later.position_ += draws;
    return later;
  }
  /// A uniform number in [0, 1).
  double unit() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// A uniform integer from `min` to `max`, both included.
  int64_t between(int64_t min, int64_t max);
  bool chance(double probability) { return unit() < probability; }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[next() % choices.size()];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  /// The SplitMix64 finaliser.
  static constexpr uint64_t mix(uint64_t z) {
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }

  uint64_t key_;
  uint64_t position_ = 0;
};

}  // namespace opgate
