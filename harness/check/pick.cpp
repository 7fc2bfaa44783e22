#include "harness/check/pick.hpp"

#include <algorithm>
#include <queue>
#include <unordered_set>
#include <utility>

namespace opgate {
namespace {

/// Greedy weighted set cover: it repeatedly takes the candidate with the most new features for each step.
class Picker {
 public:
  Picker(std::span<const PickCandidate> candidates, int64_t budget)
      : candidates_(candidates), left_(budget) {}

  void cover(std::vector<uint64_t> PickCandidate::* features) {
    std::unordered_set<uint64_t> covered;
    const auto add = [&](size_t index) {
      covered.insert((candidates_[index].*features).begin(), (candidates_[index].*features).end());
    };
    const auto gain = [&](size_t index) {
      const auto fresh = std::ranges::count_if(candidates_[index].*features,
                                               [&](uint64_t feature) { return !covered.contains(feature); });
      return static_cast<double>(fresh) / static_cast<double>(std::max<int64_t>(candidates_[index].steps, 1));
    };
    for (const size_t index : picked_) add(index);

    // A gain can only fall, so it is computed again only when it comes to the top.
    std::priority_queue<std::pair<double, size_t>> queue;
    for (size_t index = 0; index < candidates_.size(); ++index) queue.emplace(gain(index), index);
    while (!queue.empty() && queue.top().first > 0) {
      const auto [earlier, index] = queue.top();
      queue.pop();
      if (const double now = gain(index); now < earlier) {
        queue.emplace(now, index);
      } else if (picked_.empty() || candidates_[index].steps <= left_) {
        left_ -= candidates_[index].steps;
        picked_.push_back(index);
        add(index);
      }
    }
  }

  std::vector<size_t> picked() && { return std::move(picked_); }

 private:
  std::span<const PickCandidate> candidates_;
  int64_t left_;
  std::vector<size_t> picked_;
};

}  // namespace

std::vector<size_t> pick_cases(std::span<const PickCandidate> candidates, int64_t budget) {
  Picker picker(candidates, budget);
  picker.cover(&PickCandidate::branches);
  picker.cover(&PickCandidate::traits);
  std::vector<size_t> picked = std::move(picker).picked();
  if (picked.empty() && !candidates.empty()) picked.push_back(0);
  std::ranges::sort(picked);
  return picked;
}

}  // namespace opgate
