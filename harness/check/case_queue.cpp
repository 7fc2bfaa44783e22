#include "harness/check/case_queue.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

namespace opgate {
namespace {

/// The estimate for a family of which no smaller case has run.
constexpr double kStepsForAnyCase = 20'000;
constexpr double kStepsForUnitOfWork = 30;
constexpr double kLargestEstimate = 1e18;

}  // namespace

CaseQueue::CaseQueue(std::vector<QueuedCase> cases) : cases_(std::move(cases)), waiting_(cases_.size()) {
  for (QueuedCase& queued : cases_) queued.work = std::max(queued.work, 1.0);
  std::iota(waiting_.begin(), waiting_.end(), 0);
  std::ranges::stable_sort(waiting_, {}, [&](size_t index) { return cases_[index].work; });
  std::map<std::pair<size_t, size_t>, size_t> turns_taken;
  std::vector<size_t> turn(cases_.size());
  for (const size_t index : waiting_)
    turn[index] = turns_taken[{cases_[index].family, cases_[index].sweep}]++;
  std::ranges::stable_sort(waiting_, {}, [&](size_t index) { return turn[index]; });
}

std::vector<size_t> CaseQueue::next_batch(int64_t budget, int64_t limit) {
  std::vector<size_t> batch;
  std::vector<size_t> rest;
  for (const size_t index : waiting_) {
    const bool fits = batch.size() < batch_size_ && estimate(index) <= std::min(budget, limit);
    if (fits) budget -= estimate(index);
    (fits ? batch : rest).push_back(index);
  }
  waiting_ = std::move(rest);
  if (batch.size() == batch_size_) batch_size_ *= 2;
  // Neighbours tend to share a shader, which a worker then decodes once.
  std::ranges::sort(batch);
  return batch;
}

std::optional<size_t> CaseQueue::take_smallest(size_t family) {
  const auto smallest = std::ranges::min_element(waiting_, {}, [&](size_t index) {
    return std::pair(cases_[index].family != family, cases_[index].work);
  });
  if (smallest == waiting_.end() || cases_[*smallest].family != family) return std::nullopt;
  const size_t index = *smallest;
  waiting_.erase(smallest);
  return index;
}

void CaseQueue::learn(size_t index, int64_t steps) {
  if (steps == 0) return;
  int64_t& most = measured_[cases_[index].family][cases_[index].work];
  most = std::max(most, steps);
}

int64_t CaseQueue::estimate(size_t index) const {
  const QueuedCase& queued = cases_[index];
  double steps = kStepsForAnyCase + kStepsForUnitOfWork * queued.work;
  if (const auto family = measured_.find(queued.family); family != measured_.end()) {
    // Small cases leave most of a workgroup idle, so the steps for each unit of work fall as cases grow.
    if (const auto above = family->second.upper_bound(queued.work); above != family->second.begin()) {
      const auto [work, measured] = *std::prev(above);
      steps = static_cast<double>(measured) * queued.work / work;
    }
  }
  return static_cast<int64_t>(std::min(steps, kLargestEstimate));
}

}  // namespace opgate
