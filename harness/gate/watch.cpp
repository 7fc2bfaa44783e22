#include "harness/gate/watch.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "support/os/interrupt.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{50};

}  // namespace

Watch::Watch(CommandInputs inputs)
    : inputs_(std::move(inputs)), files_(all_files_of(inputs_)), first_(stamps()) {}

Watch::Stamps Watch::stamps() const {
  std::set<std::string> files = case_files_of(inputs_);
  files.insert(files_.begin(), files_.end());
  Stamps found;
  for (const std::string& file : files) {
    if (const auto stamp = os::file_stamp(file)) found[file] = {stamp->changed, stamp->size};
  }
  return found;
}

std::string Watch::changed() const {
  const Stamps now = stamps();
  const auto [was, is] = std::ranges::mismatch(first_, now);
  if (was == first_.end()) return is == now.end() ? "" : is->first;
  return is == now.end() ? was->first : std::min(was->first, is->first);
}

std::string Watch::wait() const {
  // Editors save in several steps, so wait until the files stay the same for one interval.
  for (Stamps last = first_; !interrupted();) {
    std::this_thread::sleep_for(kWatchInterval);
    const Stamps before = std::exchange(last, stamps());
    if (last == before && last != first_) return changed();
  }
  return {};
}

}  // namespace opgate
