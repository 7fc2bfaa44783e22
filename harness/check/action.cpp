#include "harness/check/action.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "backends/interpreter/interpreter_backend.hpp"
#include "harness/verify/diagnose/device_verdicts.hpp"
#include "ops/tensor/random.hpp"
#include "support/json/reader.hpp"

namespace opgate {
namespace {

using interpreter::Property;
using interpreter::SimulatedDevice;

/// A wrong result is tried with the other subgroup sizes, and diagnosed, only if its case took at most these
/// steps.
constexpr int64_t kMostStepsToExplain = 20'000'000;

std::vector<SimulatedDevice> devices_of(const CheckRequest& request) {
  if (request.devices.empty())
    return {interpreter::simulated_devices().begin(), interpreter::simulated_devices().end()};
  std::vector<SimulatedDevice> devices;
  devices.reserve(request.devices.size());
  for (const std::string& name : request.devices) devices.push_back(interpreter::find_device(name));
  return devices;
}

std::vector<uint64_t> branch_hashes(const interpreter::Usage& usage) {
  std::vector<uint64_t> hashes;
  for (const auto& [key, coverage] : usage.coverage) {
    const Random shader = Random(0).fork(key);
    for (const uint32_t label : coverage.ran) hashes.push_back(shader.at(label));
    for (const auto& [from, to] : coverage.branches) hashes.push_back(shader.fork(from).at(to));
  }
  return hashes;
}

/// Takes one case through the simulated devices.
class DeviceTour {
 public:
  DeviceTour(LoadedCase loaded, const CheckRequest& request)
      : loaded_(std::move(loaded)), request_(request), devices_(devices_of(request)) {}

  /// Throws OverBudget if the case is too large for its main device.
  Result run() {
    Result result = on_main_device();
    if (result.status == Status::pass && request_.on_all_devices) {
      if (std::optional<Result> failure = first_failure_elsewhere()) return *failure;
    } else if (result.status == Status::fail && usage_.steps <= kMostStepsToExplain) {
      const bool unexplained = first_unallowed(result.findings) == nullptr;
      if (unexplained || request_.on_all_devices) vary(Property::subgroup_size);
      const bool explained = explain(result, Property::subgroup_size);
      if (unexplained && !explained && request_.diagnose) return verify_on(verdicts_.front().device, true);
    }
    return result;
  }

  CheckUsage& usage() { return usage_; }

 private:
  Result verify_on(const SimulatedDevice& device, bool diagnose = false) {
    const auto backend = interpreter::make_interpreter_backend(device);
    backend->set_step_budget(request_.step_limit);
    VerifyOptions options = loaded_.options;
    if (!diagnose) options.diagnose = nullptr;
    Result result = verify(loaded_.the_case, *backend, options);
    last_ = backend->take_usage();
    usage_.steps += last_.steps;
    return result;
  }

  /// Returns false if the device could not run the case.
  bool note_verdict(const SimulatedDevice& device, const Result& result) {
    if (result.status == Status::unsupported) {
      usage_.skipped.emplace(device.name, result.message);
      return false;
    }
    usage_.tried.emplace_back(device.name);
    verdicts_.push_back({device, result.status == Status::pass});
    return true;
  }

  /// A manifest's `when` may ask for a subgroup size, so the other sizes are tried if the first device is
  /// refused.
  Result on_main_device() {
    Result result = verify_on(devices_.front());
    if (!note_verdict(devices_.front(), result)) {
      for (const SimulatedDevice& device : std::span(devices_).subspan(1)) {
        if (device.property != Property::subgroup_size) continue;
        Result other = verify_on(device);
        if (!note_verdict(device, other)) continue;
        result = std::move(other);
        break;
      }
    }
    usage_.branches = branch_hashes(last_);
    relevant_ = last_.properties;
    relevant_.insert({Property::none, Property::subgroup_size, Property::limits});
    return result;
  }

  /// Runs the devices that vary this property, and returns the first failure.
  std::optional<Result> vary(Property property) {
    std::optional<Result> failure;
    const interpreter::Behaviour main = verdicts_.front().device.behaviour;
    const std::string main_name = verdicts_.front().device.name;
    for (SimulatedDevice device : devices_) {
      if (device.property != property || usage_.skipped.contains(device.name) || device.name == main_name)
        continue;
      // A kernel that refused the base device's subgroup size would refuse this device's too.
      if (!main.other_subgroup_sizes && device.behaviour.other_subgroup_sizes && request_.devices.empty())
        device = interpreter::with_subgroup_size(device, main.subgroup_size);
      const std::string& name = device.name;
      try {
        Result result = verify_on(device);
        if (note_verdict(device, result) && is_failure(result.status) && !failure) {
          result.notes.push_back("it failed on the simulated device " + name);
          failure = std::move(result);
        }
      } catch (const OverBudget&) {
        usage_.skipped.emplace(name, "it needs more steps there than --steps allows");
      }
    }
    return failure;
  }

  std::optional<Result> first_failure_elsewhere() {
    for (const Property property : relevant_) {
      std::optional<Result> failure = vary(property);
      if (!failure) continue;
      explain(*failure, property);
      return failure;
    }
    return std::nullopt;
  }

  /// Adds the values of the property that the kernel needs to a failure. False if it fails with all of them.
  bool explain(Result& failure, Property property) const {
    const std::optional<Diagnosis> need = explain_by_property(verdicts_, property);
    if (!need) return false;
    if (first_unallowed(failure.findings) == nullptr) failure.diagnosis = need;
    for (Finding& finding : failure.findings) {
      if (!finding.is_allowed()) finding.condition = need->text;
    }
    return true;
  }

  LoadedCase loaded_;
  const CheckRequest& request_;
  std::vector<SimulatedDevice> devices_;
  std::vector<DeviceVerdict> verdicts_;  ///< The main device's comes first.
  std::set<Property> relevant_;          ///< The properties that can change the case's result.
  interpreter::Usage last_;
  CheckUsage usage_;
};

Json usage_json(const CheckUsage& usage) {
  Json skipped = Json::Object{};
  for (const auto& [device, reason] : usage.skipped) skipped.set(device, reason);
  Json::Array branches;
  for (const uint64_t hash : usage.branches) branches.emplace_back(static_cast<int64_t>(hash >> 1));
  return Json::Object{{"steps", usage.steps},
                      {"over_limit", usage.over_limit},
                      {"branches", std::move(branches)},
                      {"tried", usage.tried},
                      {"skipped", std::move(skipped)}};
}

}  // namespace

Job check_job(Job job, const CheckRequest& request) {
  job.action = "check";
  job.arguments = Json::Object{{"devices", request.devices},
                               {"on_all_devices", request.on_all_devices},
                               {"step_limit", request.step_limit},
                               {"diagnose", request.diagnose}};
  return job;
}

Reply check_case(const Job& job, Session& session) {
  const JsonReader arguments(job.arguments, "a check");
  const CheckRequest request{arguments.at("devices").strings(), arguments.at("on_all_devices").boolean(),
                             arguments.at("step_limit").integer(), arguments.at("diagnose").boolean()};
  DeviceTour tour(session.load(job), request);
  Result result;
  try {
    result = tour.run();
  } catch (const OverBudget& reason) {
    result = {.status = Status::unsupported, .message = reason.what()};
    tour.usage().over_limit = true;
    tour.usage().steps += request.step_limit;
  }
  return {std::move(result), usage_json(tour.usage())};
}

CheckUsage usage_of(const Reply& reply) {
  if (reply.data.is_null()) return {};
  const JsonReader data(reply.data, "the reply to a check");
  CheckUsage usage{.steps = data.at("steps").integer(),
                   .over_limit = data.at("over_limit").boolean(),
                   .tried = data.at("tried").strings()};
  for (const JsonReader& hash : data.at("branches").elements()) usage.branches.push_back(hash.integer());
  for (const auto& [device, reason] : data.at("skipped").members())
    usage.skipped.emplace(device, reason.string());
  return usage;
}

}  // namespace opgate
