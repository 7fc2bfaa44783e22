#include <gmock/gmock.h>

#include <filesystem>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::HasSubstr;

/// A conda prefix with one package, `widget`, and the package cache that holds its notice.
class Licenses : public ::testing::Test {
 protected:
  void SetUp() override {
    folder_.write("prefix/lib/libwidget.a", "");
    folder_.write("prefix/conda-meta/widget-1.0-0.json",
                  R"({"name": "widget", "version": "1.0", "license": "MIT", "files": ["lib/libwidget.a"],
                      "link": {"source": "cache/widget"}})");
    folder_.write("cache/widget/info/licenses/LICENSE", "Copyright the widget's authors");
  }

  testing::Outcome collect(const std::string& file) const {
    return testing::shell(
        folder_, fmt::format("echo {} | '{}' out", file, testing::source_path("tools/collect_licenses.sh")));
  }

  void expect_refusal(const std::string& file, const std::string& message) const {
    const testing::Outcome outcome = collect(file);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }

  const testing::TempFolder& folder() const { return folder_; }

 private:
  testing::TempFolder folder_;
};

TEST_F(Licenses, CopiesTheNoticeOfThePackageThatOwnsAFile) {
  const testing::Outcome outcome = collect("prefix/lib/libwidget.a");
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(folder().read("out/widget/LICENSE"), "Copyright the widget's authors");
  EXPECT_THAT(folder().read("out/README.txt"), ::testing::ContainsRegex("widget +1.0 .*MIT"));
}

TEST_F(Licenses, FailsForAPackageWithoutANotice) {
  folder().write("cache/widget/info/licenses/LICENSE", "See the project's web site.");
  expect_refusal("prefix/lib/libwidget.a", "no licence notice for widget");
  std::filesystem::remove_all(folder().path("cache"));
  expect_refusal("prefix/lib/libwidget.a", "which is gone");
}

TEST_F(Licenses, FailsForAFileThatNoPackageOwns) {
  expect_refusal(folder().write("prefix/lib/libstray.a", ""), "libstray.a");
  expect_refusal(folder().write("elsewhere/libstray.a", ""), "libstray.a");
}

}  // namespace
}  // namespace opgate
