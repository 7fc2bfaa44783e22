#include "harness/check/further_cases.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "harness/select/generate.hpp"

namespace opgate {
namespace {

constexpr size_t kCasesPerRound = 16;
constexpr size_t kMostFurtherCases = 320;
/// The search ends after this many rounds of random cases have reached nothing new.
constexpr int kIdleRounds = 2;
constexpr double kLargestWishedSize = 1 << 22;
/// Shipped and random cases have all the sizes below this.
constexpr double kSmallestWishedSize = 5;

/// Sizes that a condition may compare with the constant.
void wish_sizes(double constant, std::deque<CaseWish>& wishes) {
  if (constant != std::floor(constant) || constant < kSmallestWishedSize || constant > kLargestWishedSize)
    return;
  const auto size = static_cast<int64_t>(constant);
  for (const int64_t value : {size + 1, size, 2 * size, 4 * size + 4}) {
    for (const char* name : {"in0.shape[-1]", "in0.numel", "in0.shape[0]", "out0.shape[-1]"})
      wishes.push_back({.condition = fmt::format("{} == {}", name, value)});
  }
}

/// Values that a condition may compare with the constant, as a few elements and as all of them.
void wish_values(double constant, std::deque<CaseWish>& wishes) {
  const std::vector<WideFloat> near{constant,         -constant,    1.25 * constant,
                                    -1.25 * constant, constant / 2, 4 * constant};
  wishes.push_back({.fill = Fill{.specials = near, .rate = 0.3}});
  wishes.push_back({.fill = Fill{.kind = Fill::Kind::choice, .values = near}});
  for (const double value : std::set{constant, 2 * constant})
    wishes.push_back({.fill = Fill{.kind = Fill::Kind::constant, .values = {value}}});
}

class FurtherCases {
 public:
  FurtherCases(Workload& workload, const Candidate& kernel, Reach& reach, Pool& pool,
               const CheckOptions& options)
      : workload_(workload),
        kernel_(kernel),
        reach_(reach),
        pool_(pool),
        options_(options),
        left_(options.steps / 4) {
    for (size_t task = 0; task < workload.size(); ++task) {
      if (workload.kernel(task) == &kernel) ids_.insert(workload.entry(task).id);
    }
  }

  Ending run(const std::function<bool(size_t, Result)>& take) {
    for (int idle = 0;
         idle < kIdleRounds && !reach_.is_complete() && drawn_ < kMostFurtherCases && left_ > 0;) {
      wish_for_missed_branches();
      idle += wishes_.empty() ? 1 : 0;
      std::vector<Entry> entries = draw_round();
      std::map<size_t, Reply> replies;
      const Ending ending = pool_.run(
          entries.size(), [&](size_t index) { return job_for(entries[index], false); },
          [&](size_t index, Reply reply) { return replies.emplace(index, std::move(reply)).second; });
      if (ending != Ending::finished) return ending;
      for (const auto& [index, reply] : replies) {
        const CheckUsage usage = usage_of(reply);
        const Status status = reply.result.status;
        left_ -= usage.steps;
        // An error says that the manifest can't plan the case, which nobody has asked for.
        if (status == Status::unsupported || status == Status::error ||
            (!reach_.would_gain(usage) && status == Status::pass))
          continue;
        idle = 0;
        Reply thorough = pool_.call(job_for(entries[index], true));
        const size_t task = workload_.add_task(std::move(entries[index]), kernel_);
        reach_.add(task, thorough.result.status, usage_of(thorough));
        const bool failed = is_failure(thorough.result.status);
        if (!take(task, std::move(thorough.result))) return Ending::stopped;
        if (failed) return Ending::finished;
      }
    }
    return Ending::finished;
  }

 private:
  void wish_for_missed_branches() {
    const std::set<double> constants = reach_.constants_of_missed_branches();
    // The wishes for a branch that has been reached since are dropped.
    std::erase_if(
        wishes_, [&](const auto& entry) { return !constants.contains(entry.first) || entry.second.empty(); });
    for (const double constant : constants) {
      if (!wished_.insert(constant).second) continue;
      wish_values(constant, wishes_[constant]);
      wish_sizes(constant, wishes_[constant]);
    }
  }

  /// The constants take turns. Random cases follow when no wish is left.
  CaseWish next_wish() {
    const auto fullest =
        std::ranges::max_element(wishes_, {}, [](const auto& entry) { return entry.second.size(); });
    if (fullest == wishes_.end() || fullest->second.empty()) return {};
    CaseWish wish = std::move(fullest->second.front());
    fullest->second.pop_front();
    return wish;
  }

  std::vector<Entry> draw_round() {
    std::vector<Entry> entries;
    for (size_t turn = 0; turn < kCasesPerRound; ++turn) {
      const CaseWish wish = next_wish();
      for (const Op* op : kernel_.ops()) {
        const std::optional<Case> drawn = generate_wished_case(kernel_, *op, wish, drawn_++);
        if (drawn && workload_.options().selection.selects_id(drawn->id) && ids_.insert(drawn->id).second)
          entries.push_back(generated_entry(*drawn, {std::string(kGeneratedTag)}));
      }
    }
    return entries;
  }

  Job job_for(const Entry& entry, bool on_all_devices) const {
    CheckRequest request = request_for(options_, on_all_devices);
    if (!on_all_devices) {
      request.step_limit = options_.steps / 20;
      request.diagnose = false;
    }
    request.known_shaders = reach_.known_shaders();
    return check_job(
        {.the_case = entry.to_job(), .kernel = kernel_.argument(), .seed = workload_.options().seed},
        request);
  }

  Workload& workload_;
  const Candidate& kernel_;
  Reach& reach_;
  Pool& pool_;
  const CheckOptions& options_;
  int64_t left_;  ///< Steps.
  size_t drawn_ = 0;
  std::set<std::string> ids_;
  std::set<double> wished_;
  std::map<double, std::deque<CaseWish>> wishes_;  ///< By constant.
};

}  // namespace

Ending check_further_cases(Workload& workload, const Candidate& kernel, Reach& reach, Pool& pool,
                           const CheckOptions& options, const std::function<bool(size_t, Result)>& take) {
  if (kernel.user() == nullptr || !workload.takes_further_cases()) return Ending::finished;
  return FurtherCases(workload, kernel, reach, pool, options).run(take);
}

}  // namespace opgate
