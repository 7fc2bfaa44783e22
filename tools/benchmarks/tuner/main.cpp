// Times many variants of the built-in kernels on the single-op cases of some files: see "Tuning" in
// docs/built-in-kernels.md. It prints one line for each, with tabs between the case, the microseconds, the
// difference from a simple kernel's output, the variant, and the time of each dispatch.
//
// This process never loads a driver. Child processes first fill the disk cache with pipelines, in parallel.
// Then one child times the trials. If a trial ends that child, another continues with the next trial.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <set>
#include <thread>

#include "backends/vulkan/vulkan_backend.hpp"
#include "harness/cases/catalog.hpp"
#include "ops/graph/registry.hpp"
#include "support/error.hpp"
#include "tools/benchmarks/tuner/stand.hpp"

namespace opgate::tuner {
namespace {

struct Options {
  std::vector<std::string> paths;
  Selection selection;
  std::vector<std::string> tries{"chosen", "*"};
  std::vector<std::string> references;
  std::string device;
  double seconds = 0.008;
  double warmup = 0.5;
  double tolerance = 0.01;
  unsigned jobs = std::clamp(std::thread::hardware_concurrency(), 1U, 12U);
  unsigned timeout = 20;
  bool dispatches = false;
};

/// Memory that all the processes share.
struct Progress {
  std::atomic<size_t> pipeline = 0;  ///< The next to compile.
  std::atomic<size_t> the_case = 0;  ///< The one that is being timed.
  std::atomic<size_t> trial = 0;
  std::atomic<size_t> timed = 0;
  std::atomic<size_t> failures = 0;
};

std::string pipeline_key(const Dispatch::Recorded& dispatch) {
  std::string key = dispatch.shader.path;
  for (const auto& [name, value] : dispatch.shader.defines) key.append(name).append(value);
  for (const auto& [id, field] : dispatch.specialization) key += fmt::format(" {}={}", id, field.bits);
  return key;
}

class Tuner {
 public:
  explicit Tuner(Options options) : options_(std::move(options)) {
    for (const std::string& text : options_.tries) {
      for (Variant& variant : parse_variants(text)) variants_.push_back(std::move(variant));
    }
    for (const Entry& entry : find_cases(options_.paths, options_.selection).entries) {
      if (entry.ops.size() == 1) cases_.push_back(entry.check());
    }
    if (cases_.empty()) fail("no case of a single op is selected");
    void* memory = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("there is no memory to share with the child processes");
    progress_ = new (memory) Progress;
  }

  /// Returns whether some trial was timed, and every trial ran and agreed with its reference.
  bool run() {
    for (unsigned job = 0; job < options_.jobs; ++job) start([&](VulkanBackend& gpu) { compile(gpu); });
    while (wait(nullptr) > 0) {
    }
    while (progress_->the_case < cases_.size()) {
      start([&](VulkanBackend& gpu) { time_cases(gpu); });
      int status = 0;
      wait(&status);
      if (status == 0) break;
      if (WIFEXITED(status) && WEXITSTATUS(status) == kNoDevice) return false;
      report_failure(fmt::format("trial {}", progress_->trial.load()), "it crashed, hung or lost the device");
      if (progress_->trial++ == 0) next_case();
    }
    return progress_->timed > 0 && progress_->failures == 0;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr int kNoDevice = 3;

  void start(const std::function<void(VulkanBackend&)>& work) const {
    if (fork() != 0) return;
    std::unique_ptr<VulkanBackend> gpu;
    try {
      gpu = make_vulkan_backend({.device = options_.device});
      work(*gpu);
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      _exit(gpu ? 1 : kNoDevice);
    }
    _exit(0);
  }

  std::vector<Trial> trials_of(const Case& the_case, const VulkanBackend& gpu) const {
    return plan_trials(the_case.graph.nodes()[0].call, variants_, options_.references, gpu.traits());
  }

  /// The processes take turns at the cases' distinct pipelines, which they all list in the same order.
  void compile(VulkanBackend& gpu) const {
    Graph tiny;
    tiny.add_output(
        tiny.add_node({.op = &find_op("neg"), .inputs = {tiny.add_input({.desc = {.shape = {1}}})}})[0]);
    std::set<std::string> listed;
    size_t own = progress_->pipeline++;
    for (const Case& the_case : cases_) {
      for (Trial& trial : trials_of(the_case, gpu)) {
        for (Dispatch& dispatch : trial.plan.dispatches) {
          for (Binding& binding : dispatch.recorded.bindings) {
            if (binding.kind != Binding::Kind::uniform) binding = {};
          }
          if (!listed.insert(pipeline_key(dispatch.recorded)).second || listed.size() != own + 1) continue;
          alarm(options_.timeout);
          try {
            gpu.prepare(with_plan(tiny, {.dispatches = {dispatch}}), {});
          } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): its trial will report it.
          }
          own = progress_->pipeline++;
        }
      }
    }
  }

  void time_cases(VulkanBackend& gpu) {
    for (; progress_->the_case < cases_.size(); next_case()) {
      const Case& the_case = cases_[progress_->the_case];
      const std::vector<Trial> trials = trials_of(the_case, gpu);
      if (trials.size() < 2) continue;
      std::optional<Stand> stand;
      const size_t first = std::max<size_t>(progress_->trial.exchange(0), 1);
      attempt("the reference", [&] { stand.emplace(gpu, the_case.graph, trials); });
      for (progress_->trial = first; stand && progress_->trial < trials.size(); ++progress_->trial) {
        const Trial& trial = trials[progress_->trial];
        attempt(trial.label, [&] { time_trial(*stand, trial); });
      }
    }
  }

  void attempt(const std::string& label, const std::function<void()>& step) const {
    alarm(options_.timeout);
    try {
      step();
    } catch (const DeviceLost& error) {
      throw DeviceLost(label + ": " + error.what());
    } catch (const std::runtime_error& error) {
      report_failure(label, error.what());
    }
  }

  void time_trial(Stand& stand, const Trial& trial) {
    const double difference = stand.difference(trial.plan);
    // A GPU lowers its clock when it has been idle for a while.
    if (Clock::now() - last_timing_ > std::chrono::milliseconds(150)) stand.time(trial.plan, options_.warmup);
    const double microseconds = stand.time(trial.plan, options_.seconds);
    std::string parts;
    for (const Dispatch& dispatch : trial.plan.dispatches) {
      parts += fmt::format(" {}[{}]", dispatch.recorded.kernel,
                           numel({dispatch.live.workgroups.begin(), dispatch.live.workgroups.end()}));
      if (options_.dispatches && trial.plan.dispatches.size() > 1)
        parts += fmt::format("={:.1f}", stand.time({.dispatches = {dispatch}}, options_.seconds / 4));
    }
    last_timing_ = Clock::now();
    const bool wrong = difference > options_.tolerance;
    progress_->failures += wrong ? 1 : 0;
    ++progress_->timed;
    print(fmt::format("{:.2f}\t{}{:.0e}\t{}\t{}", microseconds, wrong ? "WRONG " : "", difference,
                      trial.label, parts));
  }

  void report_failure(const std::string& label, std::string message) const {
    ++progress_->failures;
    std::ranges::replace(message, '\n', ' ');
    print(fmt::format("nan\tFAILED\t{}\t{}", label, message));
  }

  void print(const std::string& line) const {
    fmt::print("{}\t{}\n", cases_[progress_->the_case].id, line);
    std::fflush(stdout);
  }

  void next_case() const {
    progress_->trial = 0;
    ++progress_->the_case;
  }

  Options options_;
  std::vector<Variant> variants_;
  std::vector<Case> cases_;
  Progress* progress_ = nullptr;
  Clock::time_point last_timing_;
};

}  // namespace
}  // namespace opgate::tuner

int main(int argc, char** argv) try {
  opgate::tuner::Options options;
  CLI::App app("Times variants of the built-in kernels, and compares their outputs with a simple kernel's.");
  app.option_defaults()->always_capture_default();
  app.add_option("paths", options.paths, "Case files")->required();
  app.add_option("--filter", options.selection.filters, "Only the cases whose ids match a glob");
  app.add_option("--exclude", options.selection.excludes, "Not the cases whose ids match a glob");
  app.add_option("--try", options.tries,
                 "\"chosen\" or a glob of kernels, and then values: a=1,2 b/c=3/4,5/6");
  app.add_option("--reference", options.references, "The kernel to compare with, in place of an op's last");
  app.add_option("--device", options.device, "An index, or part of a name");
  app.add_option("--seconds", options.seconds, "The time for each variant");
  app.add_option("--warmup", options.warmup, "Seconds of work before the first timing, and after a pause");
  app.add_option("--tolerance", options.tolerance, "The difference above which an output is called wrong");
  app.add_option("--jobs", options.jobs, "The processes that compile pipelines first");
  app.add_option("--timeout", options.timeout, "Seconds after which a variant counts as hung");
  app.add_flag("--dispatches", options.dispatches, "Also time each dispatch alone");
  CLI11_PARSE(app, argc, argv);
  return opgate::tuner::Tuner(std::move(options)).run() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
