#pragma once

#include <chrono>
#include <cstddef>

#include "reports/results/results.hpp"

namespace opgate {

/// A line on standard error that counts finished cases, redrawn in place and erased at the end.
/// It prints nothing unless standard error is a terminal.
class Progress {
 public:
  /// `bad` is the word for those that went wrong.
  explicit Progress(size_t total, const char* bad = "failed");
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void add(bool went_wrong);
  void add(const Result& result) { add(is_failure(result.status)); }

 private:
  using Clock = std::chrono::steady_clock;

  size_t total_;
  const char* bad_;
  size_t done_ = 0;
  size_t failed_ = 0;
  bool visible_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace opgate
