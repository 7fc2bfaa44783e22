#include "harness/worker/worker.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>
#include <vector>

#include "harness/worker/protocol.hpp"
#include "harness/worker/serve.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

constexpr double kSecondsToOpen = 60;
constexpr double kSecondsToExit = 5;
constexpr int kPollMilliseconds = 100;
constexpr std::chrono::seconds kLongestGap{1};

os::Process start_worker_process(const std::string& program) {
  // Without this, the idle threads of NumPy's or a plugin's OpenBLAS spin and take cores from the other
  // workers.
  os::set_default_variable("OPENBLAS_THREAD_TIMEOUT", "4");
  // With small pages, page faults take half of a large case's time. A small case frees hundreds of small
  // blocks, which the next one needs again.
  os::set_default_variable("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=256");
  return {program, kWorkerArgument};
}

/// A kernel that writes out of bounds may corrupt a worker without killing it, so a bad reply is a crash.
Reply decode_reply(const std::string& line) {
  try {
    return read_reply(JsonReader::parse(line, "the worker gave a damaged reply"));
  } catch (const Error& error) {
    return failed_reply(Status::crash, error.what());
  }
}

/// A model takes far longer than one op, so a graph gets the time limit once for each 50 of its nodes.
double time_limit(const Job& job, double timeout) {
  constexpr double kNodesInOneLimit = 50;
  const Json* the_case = job.the_case.find("case");
  const Json* nodes = the_case != nullptr ? the_case->find("nodes") : nullptr;
  const auto* list = nodes != nullptr ? nodes->get_if<Json::Array>() : nullptr;
  return timeout * std::max(1.0, list != nullptr ? static_cast<double>(list->size()) / kNodesInOneLimit : 0);
}

}  // namespace

Worker::Worker(const PoolOptions& options)
    : process_(start_worker_process(options.program)), timeout_(options.timeout) {
  process_.send(dump_json(to_json(options.backend)));
  process_.exchange();
}

Worker::~Worker() {
  if (!device_ || lost_ || !limits_.empty()) return;
  dismiss();
  since_ = Clock::now();
  while (!process_.closed() && seconds_waited() < kSecondsToExit) {
    os::Process::await(std::array{&std::as_const(process_)}, kPollMilliseconds);
    process_.exchange();
  }
}

const std::optional<DeviceInfo>& Worker::device() {
  if (device_) return device_;
  exchange();
  if (const auto line = process_.next_line()) {
    device_ = read_device(JsonReader::parse(*line, "a worker's greeting"));
  } else if (process_.closed()) {
    lost_ = true;
    throw NoDevice(with_output(fmt::format("a worker {} while it opened the backend", process_.kill())));
  } else if (const double limit = std::max(timeout_, kSecondsToOpen); seconds_waited() > limit) {
    throw NoDevice(with_output(fmt::format("the backend did not open in {:g} s", limit)));
  }
  return device_;
}

void Worker::send(Job job) {
  if (limits_.empty()) since_ = Clock::now();
  limits_.push_back(time_limit(job, timeout_));
  process_.send(dump_json(to_json(std::move(job))));
}

std::optional<std::string> Worker::next_reply() {
  while (std::optional<std::string> line = process_.next_line()) {
    int64_t seconds = 0;
    if (line->starts_with('[')) {
      early_verdict_ = line->substr(1, line->rfind(']') - 1);
    } else if (!limits_.empty() &&
               std::from_chars(line->data(), line->data() + line->size(), seconds).ec == std::errc()) {
      limits_.front() = seconds_waited() + static_cast<double>(seconds);
    } else {
      return line;
    }
  }
  return std::nullopt;
}

std::optional<Reply> Worker::receive() {
  if (lost_) return std::nullopt;
  auto line = next_reply();
  if (!line) {
    exchange();
    line = next_reply();
  }
  if (limits_.empty()) {
    lost_ = process_.closed();
    return std::nullopt;
  }

  Reply reply;
  if (line) {
    reply = decode_reply(*line);
    if (reply.result.status == Status::crash) reply.result.message = with_output(reply.result.message);
  } else if (process_.closed()) {
    reply = failed_reply(Status::crash, with_output("the worker " + process_.kill()));
  } else if (seconds_waited() > limits_.front()) {
    process_.ask_for_stacks();
    process_.kill();
    reply = failed_reply(
        Status::timeout,
        with_output(fmt::format("timed out: no verdict in {:g} s (see --timeout)", limits_.front())));
  } else {
    return std::nullopt;
  }
  lost_ = reply.result.status == Status::crash || reply.result.status == Status::timeout;
  if (const std::string early = std::exchange(early_verdict_, {}); lost_ && !early.empty())
    reply = decode_reply(early);
  if (lost_) reply.result.seconds = seconds_waited();
  limits_.pop_front();
  since_ = Clock::now();
  return reply;
}

void Worker::await(std::span<const std::unique_ptr<Worker>> workers) {
  std::vector<const os::Process*> processes;
  for (const auto& worker : workers) {
    if (worker) processes.push_back(&worker->process_);
  }
  os::Process::await(processes, kPollMilliseconds);
}

void Worker::exchange() {
  // A long gap means that the supervisor was suspended or busy. The worker may have been suspended with it,
  // as by a scheduler, or may have waited for its output to be read.
  const Clock::time_point now = Clock::now();
  if (now - last_exchange_ > kLongestGap) since_ += now - std::max(last_exchange_, since_);
  last_exchange_ = now;
  process_.exchange();
}

double Worker::seconds_waited() const { return std::chrono::duration<double>(Clock::now() - since_).count(); }

std::string Worker::with_output(const std::string& message) const {
  const std::string output = process_.last_output();
  return output.empty() ? message : message + "; its last output:\n" + output;
}

}  // namespace opgate
