#include "harness/worker/pool.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <thread>

#include "harness/gate/run.hpp"
#include "harness/worker/protocol.hpp"
#include "tests/helpers/program.hpp"

namespace opgate {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

/// A worker that does what each job's action says, and answers with its process id.
constexpr std::string_view kScriptedWorker = R"(#!/bin/sh
cd "${0%/*}" || exit
[ -e broken ] && { echo 'no more contexts'; exit 7; }
[ -e doomed ] && { rm doomed; kill -KILL $$; }
read -r options <&3
case $options in *'"sick"'*) cat greeting >&3; read -r job <&3; exit 1 ;; esac
case $options in *'"other"'*) sed s/scripted/other/ greeting ;; *) cat greeting ;; esac >&3
while read -r job <&3; do
  printf '\000'
  case $job in
    *'"chatter"'*) echo '{"result": "not a reply"}'; yes 'driver noise' | head -n 50000 >&2 ;;
    *'"segfault"'*) echo 'last words' >&2; kill -SEGV $$ ;;
    *'"warn"'*) cat early >&3 ;;
    *'"experiment"'*) cat early >&3; kill -SEGV $$ ;;
    *'"exit"'*) exit 0 ;;
    *'"break"'*) : >broken; exit 1 ;;
    *'"hang"'*) sleep 600 & echo $! >sleeper; wait ;;
    *'"verify"'*) [ -e tried ] || { : >tried; exit 1; } ;;
    *'"garble"'*) echo '{"result": 7' >&3 ;;
    *'"lose"'*) cat lost >&3; exit 1 ;;
  esac
  sed "s/PID/$$/" passed >&3
done
)";

class PoolTest : public ::testing::Test {
 protected:
  PoolTest() {
    options.program = folder.write("worker", kScriptedWorker);
    std::filesystem::permissions(options.program, std::filesystem::perms::owner_all);
    folder.write("greeting", dump_json(to_json(DeviceInfo{.name = "scripted"})) + "\n");
    folder.write(
        "passed",
        dump_json(to_json(Reply{.result = {.op = "neg", .status = Status::pass}, .data = "PID"})) + "\n");
    folder.write("early", dump_json(Json::Array{to_json(failed_reply(Status::fail, "wrong"))}) + "\n");
    folder.write("lost", dump_json(to_json(failed_reply(Status::crash, "the device was lost"))) + "\n");
  }

  Ending run(const std::vector<std::string>& actions, const std::vector<std::string>& devices = {}) {
    const auto take = [&](size_t job, Reply reply) {
      EXPECT_TRUE(replies.emplace(job, std::move(reply)).second) << "job " << job << " was answered twice";
      return true;
    };
    return Pool(options, devices).run(actions.size(), [&](size_t job) { return Job{actions[job]}; }, take);
  }

  std::vector<Status> statuses() const {
    std::vector<Status> all;
    all.reserve(replies.size());
    for (const auto& reply : replies) all.push_back(reply.second.result.status);
    return all;
  }

  testing::TempFolder folder;
  PoolOptions options{.jobs = 1};
  std::map<size_t, Reply> replies;
};

TEST_F(PoolTest, AFirstWorkerThatIsKilledAsItStartsIsReplaced) {
  folder.write("doomed", "");
  EXPECT_EQ(run({"a", "b"}), Ending::finished);
  EXPECT_EQ(statuses(), std::vector(2, Status::pass));
  EXPECT_FALSE(folder.has("doomed"));
}

TEST_F(PoolTest, AnswersEachJobOnceAndKeepsNeighboursTogether) {
  options.jobs = 3;
  EXPECT_EQ(run(std::vector<std::string>(120, "work")), Ending::finished);
  ASSERT_EQ(replies.size(), 120);
  int changes = 0;
  for (size_t job = 1; job < replies.size(); ++job)
    changes += replies[job].data == replies[job - 1].data ? 0 : 1;
  EXPECT_LT(changes, 40);
}

TEST_F(PoolTest, WorkersThatStartEarlyDoNotHideThatNoneCanOpenTheDevice) {
  folder.write("broken", "");
  options.jobs = 3;
  Pool pool(options);
  pool.start_workers(5);
  EXPECT_THROW(pool.device(), NoDevice);
}

TEST_F(PoolTest, PrintsDoNotDisturbReplies) {
  run({"chatter", "work"});
  EXPECT_EQ(statuses(), std::vector(2, Status::pass));
  EXPECT_EQ(replies[0].data, replies[1].data);
}

TEST_F(PoolTest, CarriesAJobLargerThanASocketHolds) {
  EXPECT_EQ(Pool(options).call({.action = "work", .arguments = std::string(400'000, 'x')}).result.status,
            Status::pass);
}

TEST_F(PoolTest, ACrashFailsOnlyOneJobOfAFullQueue) {
  std::vector<std::string> actions(30, "work");
  actions[2] = "chatter";
  actions[3] = "segfault";
  actions[4] = "exit";
  actions[9] = "lose";
  actions[20] = "garble";
  EXPECT_EQ(run(actions), Ending::finished);
  std::vector expected(30, Status::pass);
  expected[3] = expected[4] = expected[9] = expected[20] = Status::crash;
  EXPECT_EQ(statuses(), expected);
  EXPECT_THAT(replies[3].result.message,
              AllOf(HasSubstr("SIGSEGV"), HasSubstr("last words"), Not(HasSubstr("noise"))));
  EXPECT_THAT(replies[4].result.message, HasSubstr("exited with status 0"));
  EXPECT_THAT(replies[9].result.message, HasSubstr("device was lost"));
}

TEST_F(PoolTest, AnEarlyVerdictStandsOnlyIfItsWorkerIsLost) {
  run({"warn", "segfault", "experiment", "work"});
  EXPECT_EQ(statuses(), (std::vector{Status::pass, Status::crash, Status::fail, Status::pass}));
}

TEST_F(PoolTest, AHangIsKilledWithItsChildren) {
  options.timeout = 1.5;
  run({"hang", "work"});
  EXPECT_EQ(statuses(), (std::vector{Status::timeout, Status::pass}));
  EXPECT_THAT(replies[0].result.message, HasSubstr("1.5 s"));
  const std::string sleeper = "/proc/" + std::to_string(std::stoi(folder.read("sleeper"))) + "/cwd";
  EXPECT_TRUE(testing::eventually([&] { return access(sleeper.c_str(), F_OK) != 0; }));
}

TEST_F(PoolTest, TimeInWhichTheSupervisorIsSuspendedIsNoTimeout) {
  options.timeout = 2;
  // The second job can't end until its output is read.
  const auto make = [](size_t job) { return Job{job == 1 ? "chatter" : "work"}; };
  Pool(options).run(6, make, [](size_t job, const Reply& reply) {
    if (job == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2200));
    EXPECT_EQ(reply.result.status, Status::pass) << reply.result.message;
    return true;
  });
}

TEST_F(PoolTest, APluginsSignalsDoNotEndAWorkerThatWaitsForAJob) {
  const std::filesystem::path program = OPGATE_PROGRAM;
  Pool pool(
      {.backend = {program.parent_path() / "libsample_good.so", "timer"}, .jobs = 1, .program = program});
  pool.device();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_THAT(pool.call({"nothing"}).result.message, HasSubstr("has no action"));
}

TEST_F(PoolTest, ManyCrashesInARowDoNotEndARunOnAWorkingDevice) {
  std::vector<std::string> actions(20, "exit");
  actions.emplace_back("work");
  EXPECT_EQ(run(actions), Ending::finished);
  EXPECT_EQ(replies[20].result.status, Status::pass);
}

TEST_F(PoolTest, GivesUpWhenEveryJobCrashes) {
  EXPECT_EQ(run(std::vector<std::string>(100, "lose")), Ending::device_failing);
  EXPECT_LT(replies.size(), 20);
  EXPECT_THAT(statuses(), Each(Status::crash));
}

TEST_F(PoolTest, GivesUpWhenNoWorkerStartsAgain) {
  EXPECT_EQ(run({"work", "break", "work"}), Ending::device_failing);
  EXPECT_EQ(statuses(), (std::vector{Status::pass, Status::crash}));
}

TEST_F(PoolTest, AWorkingDeviceDoesNotHideAFailingOne) {
  EXPECT_EQ(run(std::vector<std::string>(5000, "work"), {"sound", "sick"}), Ending::device_failing);
  for (const auto& [job, reply] : replies) {
    EXPECT_EQ(reply.result.device,
              reply.result.status == Status::pass ? "sound: scripted" : "sick: scripted");
  }
}

TEST_F(PoolTest, EachDeviceHasItsOwnExpectations) {
  folder.write("tried", "");
  const Workload workload(
      {.paths = {folder.write(
           "case.json", R"({"op": "neg", "inputs": [{"shape": ["$n"]}], "sweep": {"n": [1, 2, 3, 4]}})")}});
  Pool pool(options, {"0", "other"});
  opgate::Run gate(workload, pool,
                   {.expectation_files = {
                        folder.write("known.json", R"([{"id": "*", "device": "other", "reason": "r"}])")}});
  gate.verify_all();
  const Results results = std::move(gate).finish();
  EXPECT_EQ(results.context.device, "other + scripted");
  for (const Result& result : results.results)
    EXPECT_EQ(result.status == Status::xpass, result.device == "other: other");
}

TEST_F(PoolTest, AFirstWorkerThatDiesMeansNoDevice) {
  folder.write("broken", "");
  EXPECT_THAT([&] { Pool(options).device(); },
              ::testing::ThrowsMessage<NoDevice>(HasSubstr("no more contexts")));
}

TEST_F(PoolTest, ACaseThatPassesWhenRetriedIsMarkedFlaky) {
  const Workload workload(
      {.paths = {folder.write("case.json", R"({"op": "neg", "inputs": [{"shape": [1]}]})")}});
  Pool pool(options);
  opgate::Run gate(workload, pool, {.retries = 1});
  gate.verify_all();
  const Result result = std::move(gate).finish().results.at(0);
  EXPECT_EQ(result.status, Status::pass);
  EXPECT_THAT(result.message, HasSubstr("after crash: the worker exited with status 1"));
  EXPECT_TRUE(result.flaky);
}

TEST_F(PoolTest, CanBeUsedAgainAfterAStop) {
  Pool pool(options);
  const auto make = [](size_t job) { return Job{job == 0 ? "work" : "hang"}; };
  EXPECT_EQ(pool.run(9, make, [](size_t, const Reply&) { return false; }), Ending::stopped);
  const Json process = pool.call({"work"}).data;
  EXPECT_EQ(pool.call({"work"}).data, process);
  EXPECT_FALSE(call_fresh(options, {"work"}).data == process);
}

}  // namespace
}  // namespace opgate
