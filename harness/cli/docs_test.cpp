#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "support/files/files.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

struct Step {
  std::string command;
  std::string verdict;  ///< The verdict line on the page, without its time; empty if there is none.
};

/// The `$ ` lines of a page's console blocks.
std::vector<Step> steps_of(const std::string& page) {
  std::vector<Step> steps;
  std::ifstream text(testing::source_path(page));
  bool in_console = false;
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with("```")) in_console = line == "```console";
    if (!in_console) continue;
    if (line.starts_with("$ ")) steps.push_back({line.substr(2)});
    if (line.starts_with("PASSED") || line.starts_with("FAILED"))
      steps.back().verdict = line.substr(0, line.rfind(" ("));
  }
  return steps;
}

/// Runs a page's commands in a folder that has the repository's examples.
void follow(const std::string& page) {
  const testing::TempFolder folder;
  std::filesystem::create_directory_symlink(testing::source_path("examples"), folder.path("examples"));
  const std::vector<Step> steps = steps_of(page);
  EXPECT_FALSE(steps.empty());
  for (const auto& [command, verdict] : steps) {
    const testing::Outcome outcome = testing::shell(folder, "repo=.; " + command);
    ASSERT_EQ(outcome.status, verdict.starts_with("FAILED") ? 1 : 0) << command << "\n" << outcome;
    EXPECT_THAT(outcome.out, ::testing::HasSubstr(verdict)) << command;
  }
}

TEST(Docs, TheReadmeWorksAsWritten) { follow("README.md"); }

TEST(Docs, TheTableOfOpsIsCurrent) {
  const std::string page = read_file(testing::source_path("docs/ops.md"), SIZE_MAX);
  EXPECT_EQ(page.substr(page.find("## ")),
            testing::shell(testing::TempFolder(), "opgate ops --markdown").out);
}

TEST(Docs, TheTutorialWorksAsWritten) { follow("docs/tutorial.md"); }
TEST(Docs, TheExampleKernelsPass) { follow("docs/kernels.md"); }
TEST(Docs, TheCommandsWorkAsWritten) { follow("docs/commands.md"); }
TEST(Docs, TheShardsMerge) { follow("docs/ci.md"); }

}  // namespace
}  // namespace opgate
