#include "harness/worker/protocol.hpp"

#include <utility>

namespace opgate {
namespace {

Json member_or_null(const JsonReader& reader, std::string_view key) {
  const Json* member = reader.value().find(key);
  return member != nullptr ? *member : Json();
}

}  // namespace

Json to_json(const BackendOptions& options) {
  return Json::Object{{"backend", options.backend},
                      {"device", options.device},
                      {"validate", options.validate},
                      {"kernels", options.kernels}};
}

BackendOptions read_backend_options(const JsonReader& reader) {
  BackendOptions options{reader.at("backend").string(), reader.at("device").string(),
                         reader.at("validate").boolean()};
  if (const auto kernels = reader.find("kernels")) options.kernels = kernels->strings();
  return options;
}

Json to_json(const DeviceInfo& device) {
  return Json::Object{{"name", device.name}, {"driver", device.driver},     {"kind", device.kind},
                      {"api", device.api},   {"features", device.features}, {"notes", device.notes}};
}

Json refusal_json(const std::exception& reason) {
  const bool bad_input = dynamic_cast<const Error*>(&reason) != nullptr;
  return Json::Object{{bad_input ? "error" : "no_device", reason.what()}};
}

DeviceInfo read_device(const JsonReader& reader) {
  if (const auto reason = reader.find("error")) throw Error(reason->string());
  if (const auto reason = reader.find("no_device")) throw NoDevice(reason->string());
  DeviceInfo device{reader.at("name").string(), reader.at("driver").string(), reader.at("kind").string(),
                    reader.at("api").string(), reader.at("features").strings()};
  // The worker of `bench --against` may be an older opgate, which sends no notes.
  if (const auto notes = reader.find("notes")) device.notes = notes->strings();
  return device;
}

Json to_json(Job job) {
  Json json = Json::Object{{"action", job.action}, {"kernel", job.kernel}, {"seed", job.seed}};
  json.set("case", std::move(job.the_case));
  json.set("arguments", std::move(job.arguments));
  return json;
}

Job read_job(const JsonReader& reader) {
  return {reader.at("action").string(), member_or_null(reader, "case"), reader.at("kernel").string(),
          reader.at("seed").unsigned_integer(), member_or_null(reader, "arguments")};
}

Json to_json(Reply reply) {
  Json json;
  json.set("result", to_json(reply.result));
  json.set("data", std::move(reply.data));
  return json;
}

Reply read_reply(const JsonReader& reader) {
  return {read_result(reader.at("result")), member_or_null(reader, "data")};
}

Reply failed_reply(Status status, std::string message) {
  Reply reply;
  reply.result.status = status;
  reply.result.message = std::move(message);
  return reply;
}

}  // namespace opgate
