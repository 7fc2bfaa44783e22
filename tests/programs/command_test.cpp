// `opgate check` for programs: its options, its files, and the ways in which it must not pass.
#include <csignal>
#include <set>

#include "backends/capture/saved.hpp"
#include "harness/check/program/sample.hpp"
#include "tests/programs/checked.hpp"

namespace opgate::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::SizeIs;

const std::string kStoredDispatch = source_path("tests/formats/version1/addresses.dispatch");

std::string stored_dispatch() { return read_file(kStoredDispatch, kMaxJsonBytes); }

TEST(CheckProgram, UsesTheProgramsNamesAndKeepsOneFileThatRunsWithNoDriver) {
  const TempFolder folder;
  const ProgramOutcome outcome =
      checked(folder, "--sarif out.sarif -- sh -c 'vulkan_host plain fault; vulkan_host pushed fault'");
  ASSERT_THAT(outcome.results.results, SizeIs(2)) << outcome;
  const Result& first = outcome.results.results[0];
  EXPECT_EQ(first.id, "gather rows/1");
  EXPECT_THAT(first.findings.at(0).message, HasSubstr("`lookup table` has 256 bytes"));
  EXPECT_EQ(outcome.out.find(": error: "), outcome.out.rfind(": error: "));
  EXPECT_THAT(outcome.out, HasSubstr("synchronization validation"));
  EXPECT_THAT(folder.read("out.sarif"), HasSubstr("gather.comp"));
  EXPECT_EQ(shell(folder, "ls opgate-out | wc -l").out, "1\n");
  EXPECT_EQ(shell(folder, "opgate report results.json").status, kExitFailed);
  EXPECT_EQ(shell(folder, first.rerun).status, kExitFailed);

  const TempFolder elsewhere;
  elsewhere.write("from a user", folder.read(first.reproducer.value()));
  const ProgramOutcome again = checked(elsewhere, "'from a user'", "VK_DRIVER_FILES=/none");
  EXPECT_EQ(again.status, kExitFailed);
  EXPECT_EQ(again.findings(), first.findings);
  EXPECT_TRUE(elsewhere.has("from a user"));
}

TEST(CheckProgram, FailsIfNothingWasChecked) {
  const TempFolder folder;
  for (const char* arguments :
       {"-- true", "-- vulkan_host no_dispatch", "--shader other -- vulkan_host plain",
        "-- env -u VK_INSTANCE_LAYERS vulkan_host plain"}) {
    const ProgramOutcome outcome = checked(folder, arguments);
    EXPECT_EQ(outcome.status, kExitFailed) << arguments;
    EXPECT_THAT(outcome.out, HasSubstr("not one dispatch was checked"));
    EXPECT_EQ(shell(folder, "opgate report results.json").status, kExitFailed);
  }
  EXPECT_EQ(checked(folder, "--shader 'gather*' --shader other -- vulkan_host plain").status, kExitFailed);
  EXPECT_EQ(checked(folder, "--shader gather.comp -- vulkan_host plain").status, kExitPassed);
  EXPECT_EQ(shell(folder, "opgate report results.json").status, kExitPassed);
}

TEST(CheckProgram, AnUnsupportedShaderIsNotAPass) {
  const TempFolder folder;
  const std::string bytes = stored_dispatch();
  capture::SavedDispatch saved = capture::read_saved(bytes, "stored");
  saved.spirv.resize(saved.spirv.size() - 4);
  folder.write("a.dispatch", capture::SavedBytes(saved).joined());
  const ProgramOutcome outcome = checked(folder, "a.dispatch");
  EXPECT_EQ(outcome.status, kExitFailed);
  EXPECT_THAT(outcome.out, HasSubstr("0 checked, 0 skipped, 1 unsupported"));

  const std::string both = "a.dispatch " + source_path("tests/formats/version1/image.dispatch");
  EXPECT_EQ(checked(folder, both).status, kExitPassed);
  EXPECT_EQ(checked(folder, both + " --require-supported").status, kExitFailed);
}

TEST(CheckProgram, PipelinesThatShareAModuleWithoutLinesShowABugOnce) {
  const TempFolder folder;
  const std::string bytes = stored_dispatch();
  capture::SavedDispatch saved = capture::read_saved(bytes, "stored");
  for (size_t at = 20, length = 0; at < saved.spirv.size(); at += length) {
    constexpr std::string_view kOpLine("\x08\x00\x04\x00", 4);
    if (saved.spirv.compare(at, 4, kOpLine) == 0) {
      saved.spirv.erase(at, 16);
      length = 0;
    } else {
      length = 4 * (static_cast<size_t>(static_cast<uint8_t>(saved.spirv[at + 3])) << 8 |
                    static_cast<uint8_t>(saved.spirv[at + 2]));
    }
  }
  for (const std::string name : {"narrow", "wide"}) {
    saved.names = {name, "shader-0"};
    folder.write(name + ".dispatch", capture::SavedBytes(saved).joined());
  }
  const ProgramOutcome outcome = checked(folder, ".");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("narrow: error: "), HasSubstr("OpLoad"),
                                 HasSubstr("case: narrow/1, and 1 more case")));
  folder.write(
      "allow.json",
      R"([{"kind": "out_of_bounds", "shader": "shader-0", "instruction": "* OpLoad *", "reason": "r"}])");
  EXPECT_EQ(checked(folder, ". --allow allow.json").status, kExitPassed);
}

TEST(CheckProgram, AProgramThatFailsIsStillChecked) {
  const TempFolder folder;
  const auto expect_ending = [&](const std::string& arguments, Status status, const std::string& text) {
    const ProgramOutcome outcome = checked(folder, arguments);
    EXPECT_EQ(outcome.status, kExitFailed);
    EXPECT_EQ(outcome.totals().checked, 1) << outcome;
    EXPECT_EQ(outcome.results.results.back().status, status);
    EXPECT_THAT(outcome.out, HasSubstr(text));
    return outcome;
  };
  expect_ending("-- sh -c 'vulkan_host plain; exit 3'", Status::fail, "exited with status 3");
  expect_ending("-- vulkan_host killed", Status::crash, "SIGKILL");
  EXPECT_THAT(expect_ending("-- vulkan_host killed fault", Status::crash, "SIGKILL").findings(), SizeIs(1));
  EXPECT_EQ(checked(folder, "--timeout 0.2 -- sh -c 'sleep 100; true'").results.results.at(0).status,
            Status::timeout);
}

TEST(CheckProgram, AnInterruptEndsTheProgramAndChecksADispatchThatItNeverWaitedFor) {
  const TempFolder folder;
  Shell running(folder, "exec opgate check -- vulkan_host hangs fault");
  ASSERT_TRUE(eventually([&] { return shell(folder, "ls opgate-out/*/*.dispatch").status == 0; }));
  kill(running.pid(), SIGTERM);
  const Outcome outcome = running.wait();
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.out, HasSubstr("[out_of_bounds]"));
}

TEST(CheckProgram, FollowsAChildThatOutlivesTheProgram) {
  const TempFolder folder;
  const ProgramOutcome outcome =
      checked(folder, "-- sh -c '(cd /; sleep 0.3; vulkan_host plain fault) & vulkan_host plain'");
  EXPECT_EQ(outcome.totals().checked, 2) << outcome;
  EXPECT_THAT(outcome.findings(), SizeIs(1));
  // It does not wait for the shell's own child, which waits for it.
  EXPECT_EQ(shell(folder, "bash -c 'exec opgate check -- vulkan_host plain > >(cat)'").status, kExitPassed);
}

TEST(CheckProgram, TheProgramKeepsItsArgumentsAndStreams) {
  const TempFolder folder;
  const Outcome outcome =
      shell(folder, R"(echo in | opgate check --json - -- sh -c 'cat; echo "$@"' sh --help -- '' --json x)");
  EXPECT_THAT(outcome.err, HasSubstr("in\n--help --  --json x\n"));
  EXPECT_NO_THROW(parse_json(outcome.out, "standard output"));
}

TEST(CheckProgram, AFullDiskStopsTheRecordingAndNotTheProgram) {
  const TempFolder folder;
  const std::string first = " -- sh -c 'vulkan_host plain; cd $OPGATE_CAPTURE_FOLDER; ";
  const ProgramOutcome outcome =
      checked(folder, first + "ln -s /dev/full $$-1-2.dispatch.partial; exec vulkan_host reused'");
  EXPECT_EQ(outcome.status, kExitPassed) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("is the disk full?"), HasSubstr("2 checked, 9 skipped")));
  EXPECT_THAT(outcome.err, HasSubstr("No space left on device. The recording stops"));

  const std::string no_room =
      first + "touch empty.tally; OPGATE_CAPTURE_FOLDER=empty.tally vulkan_host plain'";
  EXPECT_THAT(checked(folder, no_room).out, AllOf(HasSubstr("not even counted"), HasSubstr("PASSED")));
  EXPECT_EQ(checked(folder, "--require-supported" + no_room).status, kExitFailed);
}

TEST(CheckProgram, OptionsRaiseTheBudget) {
  const TempFolder folder;
  EXPECT_THAT(checked(folder, "-- vulkan_host reused").out, HasSubstr("3 checked, 7 skipped"));
  EXPECT_THAT(checked(folder, "--dispatches 9 -- vulkan_host reused").out, HasSubstr("9 checked, 1 skipped"));
  EXPECT_THAT(checked(folder, "--shapes 1 -- vulkan_host threads").out, HasSubstr("3 checked, 17 skipped"));
  EXPECT_THAT(checked(folder, "-- vulkan_host large_grid").out,
              HasSubstr("a sample of 1024 of the 5000 workgroups"));
  EXPECT_EQ(checked(folder, "--workgroups 5000 -- vulkan_host large_grid").totals().sampled, 0);
  EXPECT_EQ(checked(folder, "--workgroups 2 -- vulkan_host large_grid fault").status, kExitFailed);
}

TEST(CheckProgram, ASampleHasTheCornersAndNoRepeat) {
  const std::vector<WorkgroupId> sample = sample_workgroups({9, 7, 5}, 20);
  EXPECT_THAT(std::set(sample.begin(), sample.end()), SizeIs(20));
  EXPECT_THAT(sample,
              IsSupersetOf<WorkgroupId>({{0, 0, 0}, {1, 0, 0}, {8, 0, 0}, {0, 6, 0}, {0, 0, 4}, {8, 6, 4}}));
  EXPECT_THAT(sample_workgroups({3, 2, 1}, 20), SizeIs(6));
  EXPECT_THAT(sample_workgroups({~0U, ~0U, ~0U}, 2), Contains(WorkgroupId{~1U, ~1U, ~1U}));
}

TEST(CheckProgram, AllowsOnlyTheKindShaderAndPlaceThatAreNamed) {
  const TempFolder folder;
  const auto status_with = [&](const std::string& keys) {
    folder.write("allow.json", "[{" + keys + "}]");
    return checked(folder, "--allow allow.json " + kStoredDispatch).status;
  };
  const std::string reason = R"("reason": "harmless", )";
  EXPECT_EQ(status_with(reason + R"("kind": "out_of_bounds", "shader": "gather rows", "line": 50)"),
            kExitPassed);
  EXPECT_EQ(status_with(reason + R"("kind": "race", "shader": "gather rows", "line": 50)"), kExitFailed);
  EXPECT_EQ(status_with(reason + R"("kind": "out_of_bounds", "shader": "other", "line": 50)"), kExitFailed);
  EXPECT_EQ(status_with(reason + R"("kind": "out_of_bounds", "file": "ather.comp", "line": 50)"),
            kExitFailed);
  EXPECT_EQ(status_with(reason + R"("kind": "out_of_bounds", "shader": "*", "line": 0)"), kExitFailed);
  EXPECT_EQ(status_with(reason + R"("kind": "out_of_bounds", "shader": "gather rows")"), kExitBadInput);
  EXPECT_EQ(status_with(R"("reason": " ", "kind": "out_of_bounds", "shader": "*", "line": 50)"),
            kExitBadInput);

  const std::string stored = source_path("tests/formats/version1/allow.json");
  const ProgramOutcome outcome = checked(folder, "--allow " + stored + " -- vulkan_host plain fault");
  EXPECT_EQ(outcome.status, kExitPassed);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("the table has spare room"),
                                 HasSubstr("/allow/1 allows a finding that did not occur")));
}

TEST(CheckProgram, TheLayerWorksAlone) {
  const TempFolder folder;
  const std::string manifests =
      std::filesystem::path(OPGATE_PROGRAM).parent_path() / "../share/vulkan/explicit_layer.d";
  const Outcome program = shell(
      folder,
      "VK_ADD_LAYER_PATH=" + manifests +
          " VK_INSTANCE_LAYERS=VK_LAYER_OPGATE_capture OPGATE_CAPTURE_DISPATCHES=x vulkan_host reused fault");
  EXPECT_THAT(program.err, HasSubstr("OPGATE_CAPTURE_DISPATCHES must be a whole number"));
  const ProgramOutcome outcome = checked(folder, "opgate-capture");
  EXPECT_THAT(outcome.out, HasSubstr("3 checked, 7 skipped"));
  EXPECT_EQ(outcome.results.results.at(1).status, Status::fail);
}

TEST(CheckProgram, RefusesADamagedFile) {
  const TempFolder folder;
  const std::string bytes = stored_dispatch();
  const auto expect_refused = [&](const std::string& damaged, const std::string& cause) {
    folder.write("a.dispatch", damaged);
    const Outcome outcome = shell(folder, "opgate check a.dispatch");
    EXPECT_EQ(outcome.status, kExitBadInput);
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("a.dispatch: "), HasSubstr(cause)));
  };
  expect_refused("", "not a saved dispatch");
  expect_refused(bytes.substr(0, bytes.size() / 2), "checksum");
  expect_refused("opgate dispatch 2" + bytes.substr(17), "use a newer opgate");
  expect_refused("opgate dispatch 1\r" + bytes.substr(17), "copied as text");
  for (size_t at = 0; at < bytes.size(); at += 7) {
    std::string changed = bytes;
    changed[at] ^= 0x10;
    EXPECT_THROW(capture::read_saved(changed, ""), Error) << at;
    EXPECT_THROW(capture::read_saved(bytes.substr(0, at), ""), Error) << at;
  }
  capture::SavedDispatch saved = capture::read_saved(bytes, "stored");
  EXPECT_EQ(capture::SavedBytes(saved).joined(), bytes);
  saved.resources.at(0).offset = ~uint64_t{0};
  expect_refused(capture::SavedBytes(saved).joined(), "outside its memory");
}

TEST(CheckProgram, RefusesBadUsage) {
  const TempFolder folder;
  folder.write("cases.json", "[]");
  folder.write("a.dispatch", stored_dispatch());
  for (const char* arguments : {"--", "-- ./missing", "--kernel k.json -- true", "cases.json -- true",
                                "--shader x", "a.dispatch cases.json", "a.dispatch --dispatches 4",
                                "--allow missing.json -- true", "a.dispatch --json a.dispatch"}) {
    EXPECT_EQ(shell(folder, std::string("opgate check ") + arguments).status, kExitBadInput) << arguments;
  }
  EXPECT_EQ(folder.read("a.dispatch"), stored_dispatch());
}

TEST(CheckProgram, ChecksTheDispatchesOfAPlugin) {
  const TempFolder folder;
  folder.write(
      "add.json",
      R"({"op": "add", "inputs": [{"shape": [4], "dtype": "f32"}, {"shape": [4], "dtype": "f32"}]})");
  const std::string plugin =
      "add.json --jobs 1 --backend " + std::filesystem::path(OPGATE_PROGRAM).parent_path().string();
  const ProgramOutcome good = checked(folder, plugin + "/libsample_vulkan.so");
  EXPECT_EQ(good.status, kExitPassed) << good;
  const ProgramOutcome bad = checked(folder, plugin + "/libsample_vulkan.so --device stray");
  EXPECT_EQ(bad.status, kExitFailed);
  EXPECT_EQ(bad.findings().at(0).places.at(0).line, kGatherLine);
  folder.write("both/add.json", folder.read("add.json"));
  folder.write("both/kept.dispatch", stored_dispatch());
  EXPECT_EQ(checked(folder, "both" + plugin.substr(plugin.find(' ')) + "/libsample_vulkan.so").status,
            kExitPassed);
  EXPECT_THAT(checked(folder, plugin + "/libsample_good.so").out, HasSubstr("not one dispatch was checked"));
  EXPECT_EQ(checked(folder, plugin + "/libsample_vulkan.so --device absent").status, kExitNoDevice);
}

}  // namespace
}  // namespace opgate::testing
