#include "harness/worker/serve.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "harness/worker/protocol.hpp"
#include "harness/worker/session.hpp"

#include "support/os/process.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

/// The worker's end of the socket, as lines of JSON.
class Channel {
 public:
  Channel() {
    if (!parent_.is_open()) fail("{} is for opgate's own use", kWorkerArgument);
  }

  std::optional<JsonReader> receive() {
    const auto line = parent_.receive();
    if (!line) return std::nullopt;
    return JsonReader::parse(*line, "a job");
  }

  /// Returns false if the supervisor is gone.
  bool send(const Json& message) { return os::ParentChannel::send(dump_json(message)); }

 private:
  os::ParentChannel parent_;
};

Reply attempt(Reply (*act)(const Job&, Session&), const Job& job, Session& session) {
  try {
    return act(job, session);
  } catch (const Unsupported& reason) {
    return failed_reply(Status::unsupported, reason.what());
  } catch (const ProcessLost& ending) {
    return failed_reply(Status::crash, ending.what());
  } catch (const DeviceLost& reason) {
    return failed_reply(Status::crash, fmt::format("the device was lost: {}", reason.what()));
  } catch (const std::bad_alloc&) {
    return failed_reply(Status::error, "out of host memory");
  } catch (const std::exception& reason) {
    return failed_reply(Status::error, reason.what());
  }
}

}  // namespace

int serve(Reply (*act)(const Job&, Session&)) {
  // The next case allocates what this one frees. Memory returned to the system would cost page faults again.
  os::keep_freed_memory();
  std::setvbuf(stdout, nullptr, _IONBF, 0);

  Channel channel;
  const auto options = channel.receive();
  if (!options) return EXIT_FAILURE;
  std::unique_ptr<Backend> backend;
  try {
    backend = open_backend(read_backend_options(*options));
  } catch (const std::exception& reason) {
    channel.send(refusal_json(reason));
    return EXIT_FAILURE;
  }
  if (!channel.send(to_json(backend->device()))) return EXIT_FAILURE;

  // The supervisor tells messages apart by their JSON type: a final reply is an object, a provisional reply
  // is an array that holds one, and a new time limit is a number.
  Session session(*backend, {[&](const Result& result) { channel.send(Json::Array{to_json(Reply{result})}); },
                             [&](int64_t seconds) { channel.send(seconds); }});
  while (const auto job = channel.receive()) {
    os::ParentChannel::discard_output();  // So that a crash shows only what this job printed.
    const auto start = std::chrono::steady_clock::now();
    Reply reply = attempt(act, read_job(*job), session);
    const auto spent = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
    reply.result.seconds = std::chrono::duration<double>(spent).count();
    const bool device_lost = reply.result.status == Status::crash;
    // Skip the destructors, because a lost device may hang in them.
    if (!channel.send(to_json(std::move(reply))) || device_lost) std::_Exit(EXIT_FAILURE);
  }
  return EXIT_SUCCESS;
}

}  // namespace opgate
