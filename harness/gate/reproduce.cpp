#include "harness/gate/reproduce.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <filesystem>
#include <map>
#include <utility>

#include "harness/cases/catalog.hpp"
#include "harness/gate/model_reproducer.hpp"
#include "harness/manifest/settings.hpp"
#include "harness/verify/poison.hpp"
#include "harness/verify/shrink/shrink.hpp"
#include "reports/render/prose.hpp"
#include "support/files/files.hpp"
#include "support/os/interrupt.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

constexpr int kShrunkPerCause = 2;
constexpr int kRaceRepeats = 20;

/// Relative paths name different files in different folders, and runs in those may share one --out.
std::string absolute_if_file(const std::string& argument) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(manifest::path_of(argument), error)) return argument;
  return std::filesystem::absolute(argument, error).lexically_normal();
}

/// If the failing case was itself read from a reproducer, that file is not replaced.
std::string reproducer_path(const std::string& out, const std::string& name, const Job& job) {
  std::filesystem::path path = std::filesystem::path(out) / name;
  std::error_code missing;
  if (std::filesystem::equivalent(path, JsonReader(*job.the_case.find("file"), "a job").string(), missing))
    path.replace_extension(".again.json");
  return path;
}

void write_reproducer(const Failing& failing, Pool& pool, const std::string& out,
                      std::optional<std::chrono::steady_clock::time_point> deadline) {
  Result& result = *failing.result;
  Job job = failing.job();
  const size_t device = pool.device_of(result);
  const std::string path =
      reproducer_path(out, reproducer_name(result.id, job, pool.options(device).backend), job);
  Case the_case = load_job(job.the_case);
  the_case.seed = the_case.seed.value_or(job.seed);
  the_case.poison = poison_of(the_case);
  // A race may appear in only some runs, or only when earlier cases have left data in memory.
  const bool races = result.diagnosis && result.diagnosis->kind == DiagnosisKind::race;
  const auto verdict = [&](bool fresh) -> Verdict {
    return [&, fresh](const Case& candidate) {
      job.the_case = case_job(candidate);
      return (fresh ? call_fresh(pool.options(device), job) : pool.call(job, device)).result;
    };
  };
  if (std::optional<Case> node =
          is_model(the_case) && deadline ? failing_node(the_case, result, verdict(false)) : std::nullopt)
    the_case = *std::move(node);
  const bool stays_in_place = is_model(the_case);
  if (deadline && !stays_in_place) {
    // Starting a process for each attempt is slow, so that is done only if the quick result needs the old
    // data.
    Case small = shrink(the_case, result, verdict(false), *deadline);
    const bool stands_alone = !races || verdict(true)(small).status == result.status;
    the_case =
        stands_alone ? std::move(small) : shrink(std::move(the_case), result, verdict(true), *deadline);
  }
  if (races) the_case.repeat = std::max(the_case.repeat, kRaceRepeats);
  Json json = stays_in_place ? with_data_in_place(failing.job().the_case, the_case.seed.value_or(job.seed))
                             : to_json(the_case);
  if (!job.kernel.empty() && the_case.graph.nodes().size() > 1) json.set("tags", Json::Array{kModelTag});
  json.set("description",
           fmt::format("Reproduces: {}", result.diagnosis ? to_string(*result.diagnosis) : result.message));
  write_file(path, pretty_json(json));
  result.reproducer = path;
}

}  // namespace

bool is_reproducible(const Result& result) {
  return is_failure(result.status) && result.status != Status::xpass;
}

void write_reproducers(std::span<const Failing> failures, Pool& pool, const std::string& out,
                       int64_t shrink_seconds) {
  // Timeouts are not shrunk, because each attempt would take the whole time limit.
  std::map<std::string, int> seen;
  std::vector<bool> chosen;
  chosen.reserve(failures.size());
  for (const Failing& failing : failures) {
    const Status status = failing.result->status;
    chosen.push_back((status == Status::fail || status == Status::crash) &&
                     ++seen[cause_of(*failing.result)] <= kShrunkPerCause);
  }

  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(shrink_seconds);
  auto waiting = std::ranges::count(chosen, true);
  for (size_t index = 0; index < failures.size(); ++index) {
    const auto now = std::chrono::steady_clock::now();
    // A case that is slow to shrink may use a quarter of the remaining time, even if many are waiting.
    std::optional<std::chrono::steady_clock::time_point> deadline;
    if (chosen[index] && now < end && !interrupted())
      deadline = now + (end - now) / std::min<int64_t>(waiting--, 4);
    try {
      write_reproducer(failures[index], pool, out, deadline);
    } catch (const Error& error) {
      tell(fmt::format("no reproducer for {}: {}", failures[index].result->id, error.what()));
    }
  }
}

std::string reproducer_name(const std::string& id, const Job& job, const BackendOptions& backend) {
  constexpr size_t kLongest = 100;
  std::string name = id.substr(0, kLongest);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  const Json key =
      Json::Array{id, absolute_if_file(job.kernel), absolute_if_file(backend.backend), backend.device};
  return fmt::format("{}-{:012x}.json", name, Random(job.seed).fork(dump_json(key)).at(0) >> 16);
}

}  // namespace opgate
