#include "harness/check/checker.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "harness/check/case_queue.hpp"
#include "harness/check/pick.hpp"
#include "reports/render/progress.hpp"
#include "reports/render/text.hpp"

namespace opgate {
namespace {

/// More than a workgroup may run before the interpreter calls its loop endless.
constexpr int64_t kStepsToShowEndlessLoop = 3'000'000'000;
/// A case that runs on all the simulated devices costs about this many times its steps on one.
constexpr int64_t kRunsOnAllDevices = 12;

double size_of_case(const Case& the_case) {
  double elements = 0;
  double operations = 0;
  for (const Value& value : the_case.graph.values()) elements += static_cast<double>(value.desc.numel());
  for (const Node& node : the_case.graph.nodes()) operations += flop_count(node.call);
  return std::max(elements, operations) * the_case.runs * the_case.repeat *
         static_cast<double>(1 + the_case.resizes.size());
}

/// What may make a case behave unlike others that take the same branches: each choice in its sweep, such as a
/// fill, and the magnitude of each of its sizes.
std::vector<uint64_t> traits_of(const Entry& entry) {
  const Random op = Random(0).fork(fmt::to_string(fmt::join(entry.ops, " ")));
  const Random sweep = op.fork(entry.origin());
  std::vector<uint64_t> traits{sweep.at(0)};
  for (size_t start = 0; start < entry.id.size();) {
    const size_t end = std::min(entry.id.find('/', start), entry.id.size());
    traits.push_back(sweep.fork(std::string_view(entry.id).substr(start, end - start)).at(0));
    start = end + 1;
  }
  const Graph graph = entry.check().graph;
  for (size_t input = 0; input < graph.inputs().size(); ++input) {
    const Shape& shape = graph.value(graph.inputs()[input]).desc.shape;
    for (size_t dim = 0; dim < shape.size(); ++dim)
      traits.push_back(
          op.fork(input).fork(shape.size() - dim).at(std::bit_width(static_cast<uint64_t>(shape[dim]))));
  }
  return traits;
}

/// Checks the tasks of one kernel. Indices count those tasks, and not the workload's.
class KernelCheck {
 public:
  KernelCheck(const Workload& workload, std::vector<size_t> tasks, Pool& pool, const CheckOptions& options,
              const CheckListener& listener, Progress& progress, Reach* reach)
      : workload_(workload),
        tasks_(std::move(tasks)),
        pool_(pool),
        options_(options),
        listener_(listener),
        progress_(progress),
        reach_(reach),
        queue_(queued_cases()),
        left_(options.steps) {}

  /// A fifth of the budget surveys small cases, and two fifths run the picked ones on all devices.
  Ending run() {
    const int64_t fifth = options_.steps / 5;
    const int64_t pick_budget = 2 * fifth / kRunsOnAllDevices;
    survey(fifth, pick_budget / 4);
    run_picked(pick_budget);
    // A very large case may take all that is left, so it comes last.
    run_others(fifth);
    run_others(options_.steps);
    return ending_;
  }

  void add_notes(std::vector<std::string>& notes) const {
    const Candidate* kernel = workload_.kernel(tasks_.front());
    const std::string prefix = kernel == nullptr ? "" : unique_name(*kernel, workload_.kernels()) + ": ";
    if (tried_.size() > 1) {
      notes.push_back(fmt::format("{}{} ran on the {} simulated devices that could change the result", prefix,
                                  counted(picked_, "small case"), tried_.size()));
    }
    std::map<std::string, std::vector<std::string>> by_reason;
    for (const auto& [device, reason] : skipped_) {
      if (!tried_.contains(device)) by_reason[reason].push_back(device);
    }
    for (const auto& [reason, devices] : by_reason)
      notes.push_back(fmt::format("{}skipped on {}: {}", prefix, fmt::join(devices, ", "), reason));
  }

 private:
  struct Surveyed {
    Result result;
    CheckUsage usage;
  };
  using Take = std::function<bool(size_t index, Result, CheckUsage)>;

  std::vector<QueuedCase> queued_cases() {
    std::map<std::pair<std::vector<std::string>, size_t>, size_t> families;
    std::map<const Definition*, size_t> sweeps;
    std::vector<QueuedCase> cases;
    for (const size_t task : tasks_) {
      const Entry& entry = workload_.entry(task);
      cases.push_back(
          {families.try_emplace({entry.ops, workload_.passes(task)}, families.size()).first->second,
           sweeps.try_emplace(entry.definition.get(), sweeps.size()).first->second,
           size_of_case(entry.check())});
    }
    families_ = families.size();
    for (const QueuedCase& queued : cases) family_of_.push_back(queued.family);
    return cases;
  }

  bool going_on() const { return ending_ == Ending::finished; }

  /// Stops early if the cases take far more than the budget, as when each runs an endless loop.
  void run_batch(const std::vector<size_t>& batch, CheckRequest request, const Take& take) {
    if (batch.empty() || !going_on()) return;
    bool overspent = false;
    ending_ = pool_.run(
        batch.size(),
        [&](size_t job) {
          if (reach_ != nullptr) request.known_shaders = reach_->known_shaders();
          return check_job(workload_.job(tasks_[batch[job]]), request);
        },
        [&](size_t job, Reply reply) {
          CheckUsage usage = usage_of(reply);
          left_ -= usage.steps;
          if (reach_ != nullptr) reach_->add(tasks_[batch[job]], reply.result.status, usage);
          const bool ends_badly =
              reply.result.status == Status::timeout || reply.result.status == Status::crash;
          if (!request.on_all_devices && !is_failure(reply.result.status))
            queue_.learn(batch[job], usage.steps);
          if (!usage.over_limit && !take(batch[job], std::move(reply.result), std::move(usage))) return false;
          overspent = ends_badly && left_ < 0;
          return !overspent;
        });
    if (overspent) ending_ = Ending::finished;
  }

  bool give(size_t index, Result result) {
    progress_.add(result);
    return !listener_.wants(tasks_[index]) || listener_.take(tasks_[index], std::move(result));
  }

  /// Runs small cases on their main device, to learn what they reach. It holds their results back.
  void survey(int64_t budget, int64_t limit) {
    const int64_t end = left_ - budget;
    std::set<size_t> told;  // The families of which some case could have failed.
    const Take keep = [&](size_t index, Result result, CheckUsage usage) {
      if (is_failure(result.status) || (result.status == Status::pass && result.elements > 0 && !result.weak))
        told.insert(family_of_[index]);
      surveyed_[index] = {std::move(result), std::move(usage)};
      return true;
    };
    const CheckRequest request = request_for(options_, false);
    for (std::vector<size_t> batch; going_on() && !(batch = queue_.next_batch(left_ - end, limit)).empty();)
      run_batch(batch, request, keep);
    // An op or a pass that has only large cases must run one all the same. The built-in kernels share one
    // budget, so for them any op will do.
    const bool is_named = workload_.kernel(tasks_.front()) != nullptr;
    for (size_t family = 0; family < families_ && !options_.quick; ++family) {
      const int64_t least = std::min<int64_t>(left_, 0) - kStepsToShowEndlessLoop;
      while (going_on() && (is_named ? !told.contains(family) : told.empty()) && left_ > least) {
        const std::optional<size_t> smallest = queue_.take_smallest(family);
        if (!smallest) break;
        run_batch({*smallest}, request, keep);
      }
    }
  }

  std::vector<size_t> pick(int64_t budget) const {
    std::vector<size_t> indices;
    std::vector<PickCandidate> candidates;
    std::map<std::pair<FindingKind, int64_t>, size_t> cheapest_by_finding;
    // Reports prefer a race whose writes differ.
    const auto rank = [](const Surveyed& seen) {
      return std::pair(first_unallowed(seen.result.findings)->same_value, seen.usage.steps);
    };
    for (const auto& [index, seen] : surveyed_) {
      if (const Finding* finding = first_unallowed(seen.result.findings)) {
        const int64_t line = finding->places.empty() ? 0 : finding->places.front().line;
        size_t& cheapest = cheapest_by_finding.try_emplace({finding->kind, line}, index).first->second;
        if (rank(seen) < rank(surveyed_.at(cheapest))) cheapest = index;
      } else if (seen.result.status == Status::pass && seen.result.elements > 0) {
        indices.push_back(index);
        // A weak case reaches its branches, but may not show that one of them went wrong.
        candidates.push_back(
            {seen.usage.steps,
             seen.result.weak ? std::vector<uint64_t>{}
                              : std::vector<uint64_t>(seen.usage.reached.begin(), seen.usage.reached.end()),
             traits_of(workload_.entry(tasks_[index]))});
      }
    }
    std::vector<size_t> picked;
    for (const size_t candidate : pick_cases(candidates, budget)) picked.push_back(indices[candidate]);
    if (workload_.kernel(tasks_.front()) != nullptr) add_one_of_each_family(indices, picked);
    // One case of each finding shows whether that finding depends on the subgroup size.
    for (const auto& [finding, index] : cheapest_by_finding) picked.push_back(index);
    return picked;
  }

  /// Gives each op and pass of a kernel its turn on all devices, however large its cases are.
  void add_one_of_each_family(std::vector<size_t> passed, std::vector<size_t>& picked) const {
    std::set<size_t> families;
    for (const size_t index : picked) families.insert(family_of_[index]);
    std::ranges::stable_sort(passed, {}, [&](size_t index) {
      return std::pair(surveyed_.at(index).result.weak, surveyed_.at(index).usage.steps);
    });
    for (const size_t index : passed) {
      if (families.insert(family_of_[index]).second) picked.push_back(index);
    }
  }

  void run_picked(int64_t budget) {
    if (!going_on()) return;
    const std::vector<size_t> picked = pick(budget);
    picked_ = std::ssize(picked);
    for (const size_t index : picked) surveyed_.erase(index);
    run_batch(picked, request_for(options_, true), [&](size_t index, Result result, const CheckUsage& usage) {
      tried_.insert(usage.tried.begin(), usage.tried.end());
      skipped_.insert(usage.skipped.begin(), usage.skipped.end());
      return give(index, std::move(result));
    });
    for (auto& [index, seen] : surveyed_) {
      if (going_on() && !give(index, std::move(seen.result))) ending_ = Ending::stopped;
    }
    surveyed_.clear();
  }

  void run_others(int64_t limit) {
    const CheckRequest request = request_for(options_, false);
    for (std::vector<size_t> batch; going_on() && !(batch = queue_.next_batch(left_, limit)).empty();) {
      std::erase_if(batch, [&](size_t index) {
        if (listener_.wants(tasks_[index])) return false;
        left_ -= queue_.estimate(index);
        return true;
      });
      run_batch(batch, request, [&](size_t index, Result result, const CheckUsage&) {
        return give(index, std::move(result));
      });
    }
  }

  const Workload& workload_;
  std::vector<size_t> tasks_;
  Pool& pool_;
  const CheckOptions& options_;
  const CheckListener& listener_;
  Progress& progress_;
  Reach* reach_;  ///< Null if coverage is not wanted.
  size_t families_ = 0;
  std::vector<size_t> family_of_;
  CaseQueue queue_;
  int64_t left_;  ///< Steps of the budget.
  Ending ending_ = Ending::finished;
  std::map<size_t, Surveyed> surveyed_;
  int64_t picked_ = 0;
  std::set<std::string> tried_;
  std::map<std::string, std::string> skipped_;
};

}  // namespace

CheckOutcome check_tasks(const Workload& workload, Pool& pool, const CheckOptions& options,
                         const CheckListener& listener) {
  std::map<const Candidate*, std::vector<size_t>> by_kernel;
  for (size_t task = 0; task < workload.size(); ++task) by_kernel[workload.kernel(task)].push_back(task);
  CheckOutcome outcome;
  Progress progress(workload.size());
  for (auto& [kernel, tasks] : by_kernel) {
    if (outcome.ending != Ending::finished) break;
    // A quick check is for users' shaders.
    if (options.quick && (kernel == nullptr || kernel->user() == nullptr)) continue;
    Reach* reach = nullptr;
    if (kernel != nullptr && !options.quick)
      reach = &outcome.reach.try_emplace(kernel, kernel->user() == nullptr).first->second;
    KernelCheck check(workload, std::move(tasks), pool, options, listener, progress, reach);
    outcome.ending = check.run();
    check.add_notes(outcome.notes);
  }
  return outcome;
}

CheckRequest request_for(const CheckOptions& options, bool on_all_devices) {
  return {options.devices, on_all_devices,
          options.quick ? options.steps : std::max(options.steps, kStepsToShowEndlessLoop), !options.quick,
          options.then_on_backend};
}

Job thorough_check_job(const Workload& workload, size_t task, const CheckOptions& options) {
  return check_job(workload.job(task), request_for(options, true));
}

}  // namespace opgate
