#include "reports/render/progress.hpp"

#include <fmt/format.h>

#include <cstdio>
#include "support/os/system.hpp"

namespace opgate {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";
constexpr std::chrono::milliseconds kRedrawPeriod{100};

}  // namespace

Progress::Progress(size_t total, const char* bad)
    : total_(total), bad_(bad), visible_(os::is_terminal(stderr)) {}

Progress::~Progress() {
  if (visible_ && done_ > 0) std::fputs(kEraseLine, stderr);
}

void Progress::add(bool went_wrong) {
  ++done_;
  if (went_wrong) ++failed_;
  const auto now = Clock::now();
  if (!visible_ || now - drawn_ < kRedrawPeriod) return;
  drawn_ = now;
  const std::chrono::duration<double> elapsed = now - start_;
  const std::string line =
      fmt::format("{}{}/{} done, {} {}, {:.0f} s", kEraseLine, done_, total_, failed_, bad_, elapsed.count());
  std::fputs(line.c_str(), stderr);
}

}  // namespace opgate
