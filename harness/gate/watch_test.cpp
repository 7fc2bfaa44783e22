#include "harness/gate/watch.hpp"

#include <gmock/gmock.h>

#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::EndsWith;

TEST(Watch, SeesEveryFileThatARunReadsAndNoneThatItWrites) {
  const testing::TempFolder folder;
  folder.write("cases/a.json", R"({"inputs": [{"file": "data/x.npy"}]})");
  folder.write(
      "cases/swept.json",
      R"({"op": "neg", "inputs": [{"shape": [1]}], "outputs": [{"file": "$g"}], "sweep": {"g": ["g.bin"]}})");
  folder.write("k/kernel.json", R"({"include_dirs": ["../lib"], "dispatches": [{"source": "main.comp"}]})");
  folder.write("k/main.comp", "#version 450\n  # include \"first.glsl\"\nsyntax error");
  folder.write("lib/first.glsl", "#include <missing.glsl>\n#include \"first.glsl\"");
  const CommandInputs list{.cases = {folder.path("cases")},
                           .kernels = {folder.path("k/kernel.json#N=1")},
                           .ignored = {folder.path("cases/out"), folder.path("cases/results.json")}};
  const auto changed_by = [&](const std::string& name) {
    const Watch watch(list);
    folder.write(name, (folder.has(name) ? folder.read(name) : "") + " ");
    return watch.changed();
  };
  for (const char* name :
       {"cases/a.json", "cases/new/b.json", "cases/c.jsonc", "cases/data/x.npy", "cases/g.bin",
        "k/kernel.json", "k/main.comp", "lib/first.glsl", "lib/missing.glsl"}) {
    EXPECT_THAT(changed_by(name), EndsWith(name));
  }
  for (const char* name : {"cases/out/failure.json", "cases/results.json", "cases/log.txt", "k/other.comp"}) {
    EXPECT_EQ(changed_by(name), "");
  }
}

TEST(Watch, RunsAgainAfterAnEditEvenFromBadInput) {
  const testing::TempFolder folder;
  folder.write("case.json", "{");
  const testing::Shell watching(folder, "exec opgate run case.json --backend cpu --watch");
  ASSERT_TRUE(
      testing::eventually([&] { return watching.printed().err.find("watching") != std::string::npos; }));
  folder.write("case.json", R"({"op": "softmax", "attrs": {"dim": 0}, "inputs": [{"shape": [4]}]})");
  EXPECT_TRUE(
      testing::eventually([&] { return watching.printed().out.find("PASSED") != std::string::npos; }));
}

}  // namespace
}  // namespace opgate
