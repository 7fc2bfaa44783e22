#pragma once

#include <exception>
#include <string>

#include "backends/backend.hpp"
#include "harness/worker/job.hpp"

namespace opgate {

// The supervisor and a worker exchange one line of JSON at a time, on a socket of their own. First come the
// backend's options, answered by its device or a refusal; then jobs, each answered by a reply, in order.

constexpr int kChannelFd = 3;

/// A worker writes this to its output before each job, so that a crash shows that job's prints alone.
constexpr char kOutputMark = '\0';

Json to_json(const BackendOptions& options);
BackendOptions read_backend_options(const JsonReader& reader);

Json to_json(const DeviceInfo& device);
Json refusal_json(const std::exception& reason);
/// Throws a refusal again, as NoDevice or Error.
DeviceInfo read_device(const JsonReader& reader);

Json to_json(Job job);
Job read_job(const JsonReader& reader);

Json to_json(Reply reply);
Reply read_reply(const JsonReader& reader);

/// The reply to a job that gave no verdict.
Reply failed_reply(Status status, std::string message);

}  // namespace opgate
