#include "support/os/parallel.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <vector>

namespace opgate {

void parallel_for(int64_t count, int64_t cost, const std::function<void(int64_t, int64_t)>& body) {
  constexpr double kElementsPerThread = 1 << 18;
  static const double kCores = std::max(1U, std::thread::hardware_concurrency());
  const double worth = static_cast<double>(count) * static_cast<double>(cost) / kElementsPerThread;
  const int64_t threads = std::min(count, static_cast<int64_t>(std::clamp(worth, 1.0, kCores)));
  if (threads <= 0) return;

  std::vector<std::future<void>> others;
  for (int64_t piece = 1; piece < threads; ++piece) {
    others.push_back(std::async(std::launch::async, std::cref(body), count * piece / threads,
                                count * (piece + 1) / threads));
  }
  body(0, count / threads);
  for (std::future<void>& other : others) other.get();
}

}  // namespace opgate
