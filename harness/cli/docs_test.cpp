#include <gmock/gmock.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <regex>
#include <set>

#include "ops/graph/registry.hpp"
#include "support/text/strings.hpp"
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
    if (line.starts_with("PASSED") || line.starts_with("INCONCLUSIVE") || line.starts_with("FAILED"))
      steps.back().verdict = line.substr(0, line.rfind(" ("));
  }
  return steps;
}

/// Runs a page's commands in a folder that has the repository's examples and tests.
void follow(const std::string& page) {
  const testing::TempFolder folder;
  for (const char* name : {"examples", "tests"})
    std::filesystem::create_directory_symlink(testing::source_path(name), folder.path(name));
  const std::vector<Step> steps = steps_of(page);
  EXPECT_FALSE(steps.empty());
  for (const auto& [command, verdict] : steps) {
    const testing::Outcome outcome = testing::shell(folder, "repo=.; " + command);
    ASSERT_EQ(outcome.status, verdict.starts_with("FAILED") ? 1 : 0) << command << "\n" << outcome;
    EXPECT_THAT(outcome.out, ::testing::HasSubstr(verdict)) << command;
  }
}

/// The README and every page under docs/.
std::vector<std::filesystem::path> manual_pages() {
  std::vector<std::filesystem::path> pages{testing::source_path("README.md")};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(testing::source_path("docs"))) {
    if (entry.path().extension() == ".md") pages.push_back(entry.path());
  }
  return pages;
}

/// The first group of each match in a page, outside its blocks of code.
std::vector<std::string> matches_in(const std::filesystem::path& page, const std::regex& pattern) {
  std::vector<std::string> found;
  std::ifstream text(page);
  bool in_code = false;
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with("```")) in_code = !in_code;
    if (in_code) continue;
    std::copy(std::sregex_token_iterator(line.begin(), line.end(), pattern, 1), {},
              std::back_inserter(found));
  }
  return found;
}

/// The anchors that GitHub gives a page's headings.
std::vector<std::string> anchors_of(const std::filesystem::path& page) {
  std::vector<std::string> anchors = matches_in(page, std::regex("^#+ (.*)"));
  const std::regex punctuation("[^a-z0-9 _-]");
  for (std::string& anchor : anchors) {
    anchor = std::regex_replace(lowercase(anchor), punctuation, "");
    std::ranges::replace(anchor, ' ', '-');
  }
  return anchors;
}

TEST(Docs, EveryLinkAndAnchorExists) {
  const std::regex link(R"(\]\(([^):]+)\))");
  std::set<std::filesystem::path> linked;
  for (const std::filesystem::path& page : manual_pages()) {
    for (const std::string& target : matches_in(page, link)) {
      const size_t hash = target.find('#');
      const std::filesystem::path file = hash == 0 ? page : page.parent_path() / target.substr(0, hash);
      EXPECT_TRUE(std::filesystem::exists(file)) << page << " links to " << target;
      if (hash != std::string::npos) {
        EXPECT_THAT(anchors_of(file), ::testing::Contains(target.substr(hash + 1))) << page << ": " << target;
      }
      if (file != page) linked.insert(std::filesystem::weakly_canonical(file));
    }
  }
  for (const std::filesystem::path& page : manual_pages()) {
    EXPECT_TRUE(page.filename() == "README.md" || linked.contains(std::filesystem::canonical(page)))
        << "no page links to " << page;
  }
}

TEST(Docs, EveryPathInTheRepositoryExists) {
  // A path with a capital letter in it, such as goldens/data/FAMILY, is a pattern.
  const std::regex path(
      "`((?:harness|backends|ops|reports|support|cases|goldens|examples|tests|tools|cmake)/[a-z0-9_./-]*)[` "
      "]");
  size_t checked = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    for (const std::string& named : matches_in(page, path)) {
      EXPECT_TRUE(std::filesystem::exists(testing::source_path(named))) << page << " names " << named;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);
}

TEST(Docs, TheGeneratedListsOfOpsAreCurrent) {
  const testing::Outcome outcome = testing::shell(
      testing::TempFolder(),
      fmt::format("'{}' --check '{}'", testing::source_path("tools/regenerate.sh"), OPGATE_PROGRAM));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Docs, TheIndexHasEveryOp) {
  const std::vector<std::string> listed =
      matches_in(testing::source_path("docs/ops.md"), std::regex("`(\\w+)`"));
  for (const Op& op : all_ops()) EXPECT_THAT(listed, ::testing::Contains(op.name));
}

TEST(Docs, TheReadmeWorksAsWritten) { follow("README.md"); }
TEST(Docs, TheTutorialWorksAsWritten) { follow("docs/tutorial.md"); }
TEST(Docs, TheExampleKernelsPass) { follow("docs/kernels.md"); }
TEST(Docs, TheOwnOpWorksAsWritten) { follow("docs/own-ops.md"); }
TEST(Docs, TheCheckFindsItsRace) { follow("docs/check.md"); }
TEST(Docs, TheCommandsWorkAsWritten) { follow("docs/commands.md"); }
TEST(Docs, TheModelImports) { follow("docs/models.md"); }
TEST(Docs, TheShardsMerge) { follow("docs/ci.md"); }

}  // namespace
}  // namespace opgate
