// The fault catalogue on the interpreter.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "harness/check/checker.hpp"
#include "tests/faults/catalogue.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::testing {
namespace {

/// A small share of the default budget keeps these tests short.
constexpr int64_t kStepsForEachKernel = kDefaultCheckSteps / 30;

/// The results of checking the shipped suite on each of these kernels, by manifest.
std::map<std::string, std::vector<Result>> checked(bool (*is_chosen)(const CatalogueKernel&)) {
  std::map<std::string, std::vector<Result>> results;
  WorkloadOptions options{.paths = {source_path("cases")}, .selection = {.excluded_tags = {"slow", "bench"}}};
  for (const CatalogueKernel& kernel : read_catalogue(source_path("tests/faults"))) {
    if (!is_chosen(kernel)) continue;
    options.kernels.push_back(kernel.manifest);
    results[kernel.manifest];
  }
  const Workload workload(options);
  Pool pool({.backend = {.backend = "interpreter"}, .program = OPGATE_PROGRAM});
  const auto take = [&](size_t task, Result result) {
    results[workload.kernel(task)->argument()].push_back(std::move(result));
    return true;
  };
  const CheckOutcome outcome =
      check_tasks(workload, pool, {.steps = kStepsForEachKernel}, {[](size_t) { return true; }, take});
  EXPECT_EQ(outcome.ending, Ending::finished);
  return results;
}

TEST(CatalogueCheck, NoCorrectKernelIsAccused) {
  for (const auto& [manifest, results] :
       checked([](const CatalogueKernel& kernel) { return kernel.is_correct(); })) {
    int64_t elements = 0;
    for (const Result& result : results) {
      elements += result.weak ? 0 : result.elements;
      ASSERT_FALSE(is_failure(result.status)) << manifest << " on " << result.id << ": " << result.message;
    }
    EXPECT_GT(elements, 0) << manifest;
  }
}

TEST(CatalogueCheck, BugsThatADeviceCanHideAreFoundAndExplained) {
  const auto results = checked([](const CatalogueKernel& kernel) { return !kernel.check_says.empty(); });
  for (const CatalogueKernel& kernel : read_catalogue(source_path("tests/faults"))) {
    if (kernel.check_says.empty()) {
      EXPECT_FALSE(kernel.needs_check) << kernel.name << " is tested by nothing";
      continue;
    }
    std::set<std::string> said;
    for (const Result& result : results.at(kernel.manifest)) {
      if (result.status != Status::fail) continue;
      if (result.diagnosis) said.insert(to_string(*result.diagnosis));
      for (const Finding& finding : result.findings) {
        for (const SourcePlace& place : finding.places)
          said.insert(fmt::format("{} at line {}.", to_string(finding.kind), place.line));
      }
    }
    EXPECT_THAT(said, ::testing::Contains(::testing::StartsWith(kernel.check_says))) << kernel.name;
  }
}

TEST(CatalogueCheck, EveryFaultyKernelFailsItsRecordedCase) {
  std::map<std::string, Entry> suite;
  for (Entry& entry : find_cases({source_path("cases")}).entries) suite[entry.id] = std::move(entry);
  std::vector<CatalogueKernel> faulty = read_catalogue(source_path("tests/faults"));
  std::erase_if(faulty, [](const CatalogueKernel& kernel) {
    return kernel.is_correct() || !kernel.check_says.empty();
  });
  const CheckRequest request{
      .on_all_devices = true, .step_limit = 10 * kDefaultCheckSteps, .diagnose = false};
  const auto job = [&](size_t index) {
    return check_job(
        {.the_case = suite.at(faulty[index].failing_case).to_job(), .kernel = faulty[index].manifest},
        request);
  };
  const Ending ending = Pool({.backend = {.backend = "interpreter"}, .program = OPGATE_PROGRAM})
                            .run(faulty.size(), job, [&](size_t index, const Reply& reply) {
                              EXPECT_EQ(to_string(reply.result.status), "fail")
                                  << faulty[index].name << ": " << reply.result.message;
                              return true;
                            });
  EXPECT_EQ(ending, Ending::finished);
}

}  // namespace
}  // namespace opgate::testing
