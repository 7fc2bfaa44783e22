#pragma once

#include <exception>
#include <string>

#include "backends/backend.hpp"
#include "harness/worker/job.hpp"

namespace opgate {

// The supervisor and a worker exchange lines of JSON over a socket. The supervisor first sends the backend's
// options, and the worker answers with its device or with an error. Then the supervisor sends jobs, and the
// worker answers each with a reply, in order.

Json to_json(const BackendOptions& options);
BackendOptions read_backend_options(const JsonReader& reader);

Json to_json(const DeviceInfo& device);
Json refusal_json(const std::exception& reason);
/// If the worker sent a refusal, throws it as NoDevice or Error.
DeviceInfo read_device(const JsonReader& reader);

Json to_json(Job job);
Job read_job(const JsonReader& reader);

Json to_json(Reply reply);
Reply read_reply(const JsonReader& reader);

/// The reply to a job that gave no verdict.
Reply failed_reply(Status status, std::string message);

}  // namespace opgate
