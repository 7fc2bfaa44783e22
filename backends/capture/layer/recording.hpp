// What one process has recorded, over all its devices.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "backends/capture/layer/skips.hpp"
#include "backends/capture/saved.hpp"
#include "backends/capture/settings.hpp"

namespace opgate::capture {

/// From the environment. A bad value is reported once, and the default is used.
const Settings& settings();

/// One device's counts, in a file that is always up to date, even if the process is killed.
class Tally {
 public:
  /// If the file can't be made, this says so, and the device records nothing.
  void open();
  bool is_open() const { return text_ != nullptr; }
  void add(const DispatchCounts& counts);
  void skip(Skip reason);
  /// Saves the dispatch beside the tally. A failure stops the recording of the whole process.
  void save(const SavedDispatch& dispatch);

 private:
  std::string stem_;
  char* text_ = nullptr;
  std::array<size_t, kSkipTexts.size() + 1> line_starts_{};
  DispatchCounts counts_;
  bool failed_ = false;
};

/// Decides which dispatches are recorded. Copies are added to a command buffer when it is recorded, but count
/// as taken only when it is submitted, which may happen never or many times.
class Budget {
 public:
  struct Claim {
    uint64_t pipeline = 0;
    uint64_t shape = 0;
    uint64_t bytes = 0;
  };

  static Budget& of_process();
  static uint64_t bytes_for_one_dispatch();

  /// Why no more dispatches of this pipeline and shape are wanted, if that is so. `earlier` counts those that
  /// the same command buffer has claimed already.
  std::optional<Skip> refusal(const Claim& claim, int64_t earlier);
  /// Throws Skipped if the bytes do not fit.
  void hold(const Claim& claim);
  void release(const Claim& claim);
  /// Counts one submission of a claim that is held and gives it a number, or says why it is not wanted.
  std::optional<Skip> take(const Claim& claim, uint64_t& number);
  /// Undoes `take` for a dispatch that turned out to be empty.
  void give_back(const Claim& claim);
  void stop();

 private:
  struct Shape {
    int64_t held = 0;
    int64_t taken = 0;
  };
  struct PipelineUse {
    std::unordered_map<uint64_t, Shape> shapes;
    bool taken = false;
  };

  std::optional<Skip> lack_of_room(const Claim& claim, uint64_t used);

  std::mutex mutex_;
  std::unordered_map<uint64_t, PipelineUse> pipelines_;
  uint64_t held_bytes_ = 0;
  uint64_t taken_bytes_ = 0;
  uint64_t taken_ = 0;
  bool stopped_ = false;
};

}  // namespace opgate::capture
