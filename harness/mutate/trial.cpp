#include "harness/mutate/trial.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "harness/check/action.hpp"

namespace opgate::mutate {
namespace {

using Kind = TrialOutcome::Kind;

/// A mutant that takes this many times the steps of the shader, plus a margin, counts as endless.
constexpr int64_t kEndlessFactor = 200;
constexpr int64_t kEndlessMargin = 20'000'000;
/// A large case is given up after this many more steps than the shader took, with no verdict.
constexpr int64_t kMostExtraSteps = 1'000'000'000;

/// A mutant hangs on a device if it runs for longer than this. The margin leaves room to compile it and to
/// compute the reference on a busy machine.
int64_t seconds_to_hang(const UncheckedCase& unchanged) {
  const double margin = 10 + 10 * unchanged.seconds;
  return static_cast<int64_t>(kEndlessFactor * unchanged.device_seconds + margin);
}

std::string how_it_failed(const Result& result) {
  if (const Finding* finding = first_unallowed(result.findings)) return to_string(finding->kind);
  return result.status == Status::timeout ? "an endless loop" : "a wrong result";
}

class Trial {
 public:
  Trial(const Job& job, Session& session)
      : job_(job), session_(session), arguments_(job.arguments, "a mutant") {
    const JsonReader edit = arguments_.at("edit");
    edit_ = std::make_shared<const SourceEdit>(
        SourceEdit{edit.at("file").string(), edit.at("offset").unsigned_integer(),
                   edit.at("length").unsigned_integer(), edit.at("text").string()});
    for (const JsonReader& each : arguments_.at("cases").elements()) {
      cases_.push_back({each.at("case").value(), each.at("steps").integer(),
                        read_code_ids(each.at("shaders")), each.at("on_all_devices").boolean()});
      original_.insert(cases_.back().shaders.begin(), cases_.back().shaders.end());
    }
  }

  /// The order is from cheap and likely to costly: the caller puts the cases for all devices near the front.
  TrialOutcome run() {
    const auto last_thorough =
        std::ranges::find(cases_.rbegin(), cases_.rend(), true, &TrialCase::on_all_devices).base();
    for (auto each = cases_.begin(); each != last_thorough && !outcome_; ++each) interpret(*each, false);
    for (auto each = cases_.begin(); each != last_thorough && !outcome_; ++each) {
      if (each->on_all_devices && interpret(*each, true)) safe_.push_back(&*each);
    }
    for (auto each = last_thorough; each != cases_.end() && !outcome_; ++each) interpret(*each, false);
    if (!outcome_ && arguments_.at("on_backend").boolean()) run_on_backend();
    TrialOutcome outcome = outcome_.value_or(TrialOutcome{!changed_.empty()           ? Kind::survived
                                                          : seen_.empty() || skipped_ ? Kind::undecided
                                                                                      : Kind::same_code});
    for (const CodeId shader : changed_) outcome.code ^= shader;
    return outcome;
  }

 private:
  LoadedCase load(const Json& the_case) {
    LoadedCase loaded = session_.load({.the_case = the_case, .kernel = job_.kernel, .seed = job_.seed});
    loaded.options.diagnose = nullptr;
    Graph& graph = loaded.the_case.graph;
    for (size_t node = 0; node < graph.nodes().size(); ++node) {
      KernelChoice kernel = graph.nodes()[node].spec.kernel;
      kernel.edit = edit_;
      graph.set_kernel(node, std::move(kernel));
    }
    return loaded;
  }

  /// Returns whether the case ran to its end everywhere, and passed.
  bool interpret(const TrialCase& trial, bool on_all_devices) {
    // A shader that the mutant has run with its original key is not changed by the edit.
    if (std::ranges::all_of(trial.shaders, [&](CodeId shader) { return seen_.contains(shader); }))
      return false;
    const LoadedCase loaded = load(trial.the_case);
    const int64_t endless = kEndlessFactor * trial.steps + kEndlessMargin;
    const int64_t limit = std::min(endless, 2 * trial.steps + kMostExtraSteps);
    const auto [result, usage] = check_on_interpreter(
        loaded, {.on_all_devices = on_all_devices, .step_limit = limit, .diagnose = false, .explain = false});
    for (const CodeId shader : usage.shaders) (original_.contains(shader) ? seen_ : changed_).insert(shader);

    const bool over_limit = usage.over_limit || usage.over_limit_elsewhere;
    if (result.status == Status::error) {
      outcome_ = {Kind::did_not_compile};
    } else if (is_failure(result.status)) {
      outcome_ = {Kind::caught, loaded.the_case.id, how_it_failed(result)};
    } else if (over_limit && limit == endless) {
      outcome_ = {Kind::caught, loaded.the_case.id, fmt::format("over {} times the steps", kEndlessFactor)};
    }
    skipped_ |= result.status == Status::unsupported;
    return result.status == Status::pass && !over_limit;
  }

  /// Returns whether the mutant is caught.
  bool fails_on_backend(const Json& the_case) {
    const LoadedCase loaded = load(the_case);
    session_.supervisor().send_provisional(
        {.id = loaded.the_case.id, .status = Status::fail, .message = "a crash or a hang on the device"});
    if (verify(loaded.the_case, session_.backend(), loaded.options).status != Status::fail) return false;
    outcome_ = {Kind::caught, loaded.the_case.id, "a wrong result on the device"};
    return true;
  }

  void run_on_backend() {
    for (const TrialCase* trial : safe_) {
      if (fails_on_backend(trial->the_case)) return;
    }
    if (changed_.empty()) return;
    for (const JsonReader& each : arguments_.at("unchecked").elements()) {
      session_.supervisor().set_time_limit(each.at("time_limit").integer());
      if (fails_on_backend(each.at("case").value())) return;
    }
  }

  const Job& job_;
  Session& session_;
  JsonReader arguments_;
  std::shared_ptr<const SourceEdit> edit_;
  std::vector<TrialCase> cases_;
  std::vector<const TrialCase*> safe_;  ///< They have ended on all the simulated devices.
  std::set<CodeId> original_;
  std::set<CodeId> seen_;  ///< The original shaders that the mutant has run.
  std::set<CodeId> changed_;
  bool skipped_ = false;  ///< Some case could not run.
  std::optional<TrialOutcome> outcome_;
};

}  // namespace

Job trial_job(Job job, const SourceEdit& edit, const std::vector<TrialCase>& cases, bool on_backend,
              const std::vector<UncheckedCase>& unchecked) {
  Json::Array list;
  for (const TrialCase& trial : cases) {
    list.emplace_back(Json::Object{{"case", trial.the_case},
                                   {"steps", trial.steps},
                                   {"shaders", trial.shaders},
                                   {"on_all_devices", trial.on_all_devices}});
  }
  Json::Array large;
  for (const UncheckedCase& each : unchecked) {
    large.emplace_back(Json::Object{{"case", each.the_case}, {"time_limit", seconds_to_hang(each)}});
  }
  job.action = "mutant";
  job.arguments = Json::Object{
      {"edit",
       Json::Object{
           {"file", edit.file}, {"offset", edit.offset}, {"length", edit.length}, {"text", edit.text}}},
      {"cases", std::move(list)},
      {"on_backend", on_backend},
      {"unchecked", std::move(large)}};
  return job;
}

Reply try_mutant(const Job& job, Session& session) {
  const TrialOutcome outcome = Trial(job, session).run();
  return {{.status = Status::pass},
          Json::Object{{"kind", static_cast<int64_t>(outcome.kind)},
                       {"by", outcome.by},
                       {"how", outcome.how},
                       {"code", outcome.code}}};
}

TrialOutcome outcome_of(const Reply& reply) {
  // Only the device's failures are the mutant's doing. They come as provisional results.
  if (reply.data.is_null()) {
    return reply.result.status == Status::fail
               ? TrialOutcome{Kind::caught, reply.result.id, reply.result.message}
               : TrialOutcome{.how = reply.result.message};
  }
  const JsonReader data(reply.data, "the reply for a mutant");
  return {static_cast<Kind>(data.at("kind").integer(0, static_cast<int64_t>(Kind::undecided))),
          data.at("by").string(), data.at("how").string(), data.at("code").integer()};
}

}  // namespace opgate::mutate
