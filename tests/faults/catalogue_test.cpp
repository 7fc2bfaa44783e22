#include "tests/faults/catalogue.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <set>

#include "harness/select/workload.hpp"
#include "harness/worker/pool.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::testing {
namespace {

// These notice a kernel that is lost together with its line in the index.
constexpr int kCorrectKernels = 97;
constexpr int kFaultyKernels = 285;

std::vector<CatalogueKernel> catalogue() { return read_catalogue(source_path("tests/faults")); }

Selection default_suite() { return {.excluded_tags = {"slow", "bench"}}; }

Workload suite_for(std::vector<std::string> manifests) {
  return Workload(
      {.paths = {source_path("cases")}, .selection = default_suite(), .kernels = std::move(manifests)});
}

/// Runs the suite on a kernel until a case fails, and returns that case's id; empty if none fails.
std::string search_for_failing_case(const CatalogueKernel& kernel) {
  const Workload workload = suite_for({kernel.manifest});
  std::string id;
  Pool({.program = OPGATE_PROGRAM})
      .run(
          workload.size(), [&](size_t task) { return workload.job(task); },
          [&](size_t task, const Reply& reply) {
            if (reply.result.status == Status::fail) id = workload.id(task);
            return id.empty();
          });
  return id;
}

TEST(Catalogue, TheIndexListsEveryManifest) {
  std::set<std::filesystem::path> files;
  for (const auto& file : std::filesystem::recursive_directory_iterator(source_path("tests/faults"))) {
    if (file.path().extension() == ".json" && file.path().filename() != "index.json")
      files.insert(file.path());
  }
  const std::vector<CatalogueKernel> kernels = catalogue();
  std::set<std::filesystem::path> listed;
  for (const CatalogueKernel& kernel : kernels) {
    listed.insert(kernel.manifest);
    EXPECT_TRUE(files.contains(kernel.correct_manifest())) << kernel.name << " has no correct version";
    EXPECT_EQ(kernel.is_correct(), kernel.manifest == kernel.correct_manifest())
        << kernel.name << ": a manifest has the key \"fault\" if and only if it is named NAME.BUG.json";
  }
  EXPECT_THAT(listed, ::testing::ContainerEq(files));
  const auto correct = std::ranges::count_if(kernels, &CatalogueKernel::is_correct);
  EXPECT_EQ(correct, kCorrectKernels);
  EXPECT_EQ(std::ssize(kernels) - correct, kFaultyKernels);
}

TEST(Catalogue, EveryCorrectKernelPassesEveryCaseThatItTakes) {
  std::vector<std::string> manifests;
  for (const CatalogueKernel& kernel : catalogue()) {
    if (kernel.is_correct()) manifests.push_back(kernel.manifest);
  }
  const Workload workload = suite_for(manifests);
  std::set<std::string> checked;
  const Ending ending =
      Pool({.program = OPGATE_PROGRAM})
          .run(
              workload.size(), [&](size_t task) { return workload.job(task); },
              [&](size_t task, const Reply& reply) {
                const Result& result = reply.result;
                const std::string& manifest = workload.kernel(task)->argument();
                EXPECT_THAT(result.status, ::testing::AnyOf(Status::pass, Status::unsupported))
                    << manifest << " on " << workload.id(task) << ": " << result.message;
                if (result.status == Status::pass && !result.weak && result.elements > 0)
                  checked.insert(manifest);
                return true;
              });
  EXPECT_EQ(ending, Ending::finished);
  EXPECT_THAT(checked, ::testing::UnorderedElementsAreArray(manifests));
}

TEST(Catalogue, EveryFaultyKernelFailsItsRecordedCase) {
  std::map<std::string, Entry> suite;
  for (Entry& entry : find_cases({source_path("cases")}, default_suite()).entries)
    suite[entry.id] = std::move(entry);
  std::vector<CatalogueKernel> faulty;
  for (const CatalogueKernel& kernel : catalogue()) {
    if (kernel.is_correct() || kernel.needs_check) continue;
    if (suite.contains(kernel.failing_case)) {
      faulty.push_back(kernel);
    } else {
      ADD_FAILURE() << kernel.name << ": index.json names no case of the suite. This case fails: "
                    << search_for_failing_case(kernel);
    }
  }
  std::vector<Result> results(faulty.size());
  Pool({.program = OPGATE_PROGRAM})
      .run(
          faulty.size(),
          [&](size_t index) {
            return Job{.the_case = suite.at(faulty[index].failing_case).to_job(),
                       .kernel = faulty[index].manifest};
          },
          [&](size_t index, Reply reply) {
            results[index] = std::move(reply.result);
            return true;
          });
  for (size_t index = 0; index < faulty.size(); ++index) {
    SCOPED_TRACE(faulty[index].name + " on " + faulty[index].failing_case + ": " + results[index].message);
    if (results[index].status == Status::pass) {
      // Another driver may need another case to show the bug, such as one that fits its subgroup size.
      const std::string other = search_for_failing_case(faulty[index]);
      EXPECT_NE(other, "") << "the kernel passes the whole suite";
      fmt::print("{} passes its recorded case on this driver, but fails \"{}\"\n", faulty[index].name, other);
    } else {
      // An `error` would mean a broken manifest, and not that the bug was caught.
      EXPECT_EQ(to_string(results[index].status), "fail");
    }
  }
}

}  // namespace
}  // namespace opgate::testing
