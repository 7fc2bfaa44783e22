#include "tests/faults/catalogue.hpp"

#include <gtest/gtest.h>

#include "tests/helpers/folder.hpp"

namespace opgate::testing {
namespace {

TEST(Catalogue, TheSuiteCatchesEveryFaultAndPassesEveryTwin) {
  const std::vector<Specimen> specimens = read_catalogue(source_path("tests/faults"));
  const auto twins = std::ranges::count(specimens, "", &Specimen::fault);
  EXPECT_GE(twins, 15);
  EXPECT_GE(std::ssize(specimens) - twins, 80);

  on_every_core(specimens, {.program = OPGATE_PROGRAM}, [&](size_t index, const Trial& trial, Pool& pool) {
    const Specimen& specimen = specimens[index];
    int64_t passed = 0;
    const std::vector<Caught> caught = trial.failures(specimen, trial.order(), 1, pool, passed);
    const Result first = caught.empty() ? Result{} : caught.front().result;
    // An error would be a broken manifest, and not a fault caught.
    EXPECT_EQ(to_string(first.status), specimen.fault.empty() ? "pass" : "fail")
        << specimen.name() << " on " << first.id << ": " << first.message;
    EXPECT_GT(passed + std::ssize(caught), 0) << specimen.name();
  });
}

}  // namespace
}  // namespace opgate::testing
