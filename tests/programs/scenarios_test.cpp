// Checks the host program, in each way of binding and submitting, with a fault and without.
#include "tests/programs/checked.hpp"

namespace opgate::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr int kDeviceLacksIt = 77;

size_t validation_errors(const Outcome& outcome) {
  const std::string text = outcome.out + outcome.err;
  size_t count = 0;
  for (size_t at = 0; (at = text.find("Validation Error", at)) != std::string::npos; ++at) ++count;
  return count;
}

class Scenario : public ::testing::TestWithParam<std::string> {};

TEST_P(Scenario, PassesWithTheSameResultsAndFailsWithAFault) {
  const TempFolder folder;
  const std::string program = "vulkan_host " + GetParam();
  const Outcome alone = shell(folder, program);
  if (alone.status == kDeviceLacksIt) GTEST_SKIP() << "the device or the headers lack an extension";
  ASSERT_THAT(alone.out, StartsWith("results ")) << alone;

  const ProgramOutcome good = checked(folder, "-- " + program);
  EXPECT_EQ(good.status, kExitPassed) << good;
  EXPECT_THAT(good.out, StartsWith(alone.out));
  EXPECT_GT(good.totals().checked, 0);
  EXPECT_EQ(good.totals().unsupported, 0);
  EXPECT_FALSE(folder.has("opgate-out"));

  const ProgramOutcome bad = checked(folder, "-- " + program + " fault");
  EXPECT_EQ(bad.status, kExitFailed) << bad;
  ASSERT_FALSE(bad.findings().empty()) << bad;
  for (const Finding& finding : bad.findings()) {
    EXPECT_EQ(finding.kind, GetParam() == "overlapping" ? FindingKind::race : FindingKind::out_of_bounds);
    EXPECT_EQ(finding.places.at(0).file, "gather.comp");
    EXPECT_EQ(finding.places.at(0).line, kGatherLine);
  }

  // The layer's own commands must be valid.
  const std::string prefix = std::string(OPGATE_TOOLS_PREFIX).empty() ? "/usr" : OPGATE_TOOLS_PREFIX;
  const std::string validate = "VALIDATE=1 VK_LAYER_PATH=" + prefix + "/share/vulkan/explicit_layer.d ";
  const ProgramOutcome validated = checked(folder, "-- " + program, validate);
  EXPECT_EQ(validated.status, kExitPassed) << validated;
  if (validation_errors(validated) > 0) {
    EXPECT_EQ(validation_errors(validated), validation_errors(shell(folder, validate + program)))
        << validated;
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Scenario,
                         ::testing::Values("plain", "robust", "copied_set", "template", "pushed",
                                           "pushed_template", "maintenance6", "dynamic_offsets", "uniform",
                                           "inline_uniform", "descriptor_array", "chosen_descriptor",
                                           "overlapping", "addresses", "texel_buffer", "storage_image",
                                           "sampled_image", "indirect", "base", "produced", "secondary",
                                           "reused", "simultaneous", "rerecorded", "threads", "timeline",
                                           "large_grid"),
                         [](const auto& each) { return each.param; });

TEST(Scenarios, Robustness2MakesTheStrayReadHarmless) {
  const TempFolder folder;
  if (shell(folder, "vulkan_host robust2").status == kDeviceLacksIt) GTEST_SKIP();
  const ProgramOutcome outcome = checked(folder, "-- vulkan_host robust2 fault");
  EXPECT_EQ(outcome.status, kExitPassed) << outcome;
}

TEST(Scenarios, WhatTheLayerCannotFollowIsNamedAndSkipped) {
  const TempFolder folder;
  const auto expect_skipped = [&](const std::string& options, const std::string& scenario,
                                  const std::string& reason) {
    if (shell(folder, "vulkan_host " + scenario).status == kDeviceLacksIt) return;
    const ProgramOutcome outcome = checked(folder, options + " -- vulkan_host " + scenario);
    EXPECT_EQ(outcome.status, kExitFailed) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr(reason));
    EXPECT_THAT(outcome.out, HasSubstr("dispatches: 0 checked, 1 skipped, 0 unsupported"));
    EXPECT_THAT(outcome.out, HasSubstr("not one dispatch was checked"));
  };
  expect_skipped("", "descriptor_buffer", "can't follow descriptor buffers");
  expect_skipped("", "updated_after_bind", "updated after its dispatch is recorded");
  expect_skipped("", "large_addressed_buffer", "a buffer that was not recorded");
  expect_skipped("--megabytes 1", "large_grid", "more than a quarter of --megabytes");
  expect_skipped("--steps 10", "plain", "--steps raises this");
  EXPECT_EQ(checked(folder, "--megabytes 2048 -- vulkan_host large_addressed_buffer").status, kExitPassed);
}

}  // namespace
}  // namespace opgate::testing
