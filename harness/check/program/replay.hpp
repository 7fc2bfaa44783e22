#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "backends/capture/saved.hpp"
#include "backends/interpreter/code/program.hpp"
#include "backends/shader/lru.hpp"
#include "reports/results/results.hpp"

namespace opgate {

struct ReplayOptions {
  static constexpr int64_t kDefaultSteps = 3'000'000'000;
  static constexpr int64_t kDefaultWorkgroups = 1024;

  int64_t steps = kDefaultSteps;  ///< The most for one dispatch.
  /// How many workgroups of a dispatch to run. By default that is as many as take a small part of `steps`, up
  /// to kDefaultWorkgroups.
  std::optional<int64_t> workgroups;
};

struct Replayed {
  Result result;        ///< Without an id. Its status does not depend on its findings.
  std::string skipped;  ///< If this is not empty, the dispatch was not checked, and this is why.
  bool sampled = false;
};

/// Runs saved dispatches on the interpreter. Each thread needs its own.
class Replayer {
 public:
  explicit Replayer(const ReplayOptions& options) : options_(options) {}

  /// `saved` must come from `read_saved`.
  Replayed replay(const capture::SavedDispatch& saved);

 private:
  static constexpr size_t kCachedPrograms = 32;

  std::shared_ptr<const interpreter::Program> program_of(const capture::SavedDispatch& saved);

  ReplayOptions options_;
  shader::Lru<std::shared_ptr<const interpreter::Program>> programs_{kCachedPrograms};
};

}  // namespace opgate
