#include "harness/worker/serve.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "harness/verify/early_verdict.hpp"
#include "harness/worker/protocol.hpp"
#include "harness/worker/session.hpp"

namespace opgate {
namespace {

/// The worker's end of the socket.
class Channel {
 public:
  Channel() : in_(fdopen(kChannelFd, "r")), out_(fdopen(kChannelFd, "w")) {
    if (in_ == nullptr || out_ == nullptr) fail("{} is for opgate's own use", kWorkerArgument);
    fcntl(kChannelFd, F_SETFD, FD_CLOEXEC);
  }
  ~Channel() { std::free(line_); }

  std::optional<JsonReader> receive() {
    const ssize_t size = getline(&line_, &capacity_, in_);
    if (size <= 0) return std::nullopt;
    return JsonReader::parse({line_, static_cast<size_t>(size)}, "a job");
  }

  /// False if the supervisor is gone.
  bool send(const Json& message) {
    const std::string line = dump_json(message) + '\n';
    return std::fwrite(line.data(), 1, line.size(), out_) == line.size() && std::fflush(out_) == 0;
  }

 private:
  std::FILE* in_;
  std::FILE* out_;
  char* line_ = nullptr;
  size_t capacity_ = 0;
};

Reply attempt(Reply (*act)(const Job&, Session&), const Job& job, Session& session) {
  try {
    return act(job, session);
  } catch (const Unsupported& reason) {
    return failed_reply(Status::unsupported, reason.what());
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
  // If the supervisor died before this line, the greeting below fails.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "opgate");
  // Each case frees what the next one allocates, and memory given back would be faulted in again.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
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

  // A reply in a list of one stands if this process is lost before it gives the job its own.
  early_verdict_listener() = [&](const Result& result) { channel.send(Json::Array{to_json(Reply{result})}); };
  Session session(*backend);
  while (const auto job = channel.receive()) {
    std::fputc(kOutputMark, stderr);
    const auto start = std::chrono::steady_clock::now();
    Reply reply = attempt(act, read_job(*job), session);
    const auto spent = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start);
    reply.result.seconds = std::chrono::duration<double>(spent).count();
    const bool device_lost = reply.result.status == Status::crash;
    // A lost device may hang in its destructor.
    if (!channel.send(to_json(std::move(reply))) || device_lost) _exit(EXIT_FAILURE);
  }
  return EXIT_SUCCESS;
}

}  // namespace opgate
