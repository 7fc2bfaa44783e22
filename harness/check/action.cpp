#include "harness/check/action.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "backends/interpreter/interpreter_backend.hpp"
#include "harness/verify/diagnose/device_verdicts.hpp"
#include "harness/verify/findings.hpp"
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

/// Takes one case through the simulated devices.
class DeviceTour {
 public:
  DeviceTour(const LoadedCase& loaded, const CheckRequest& request)
      : loaded_(loaded), request_(request), devices_(devices_of(request)) {}

  /// Throws OverBudget if the case is too large for its main device.
  Result run() {
    Result result = on_main_device();
    if (result.status == Status::pass && request_.on_all_devices) {
      if (std::optional<Result> failure = first_failure_elsewhere()) return *failure;
    } else if (result.status == Status::fail && request_.explain && usage_.steps <= kMostStepsToExplain) {
      const bool unexplained = explaining_finding(result) == nullptr;
      if (unexplained || request_.on_all_devices) vary(Property::subgroup_size);
      const bool explained = explain(result, Property::subgroup_size);
      if (unexplained && !explained && request_.diagnose) return verify_on(verdicts_.front().device, true);
    }
    return result;
  }

  CheckUsage take_usage() {
    usage_.on_all_devices = request_.on_all_devices;
    usage_.reached.assign(reached_.begin(), reached_.end());
    return std::move(usage_);
  }

 private:
  Result verify_on(const SimulatedDevice& device, bool diagnose = false) {
    const auto backend = interpreter::make_interpreter_backend(device);
    backend->set_step_budget(request_.step_limit);
    VerifyOptions options = loaded_.options;
    if (!diagnose) options.diagnose = nullptr;
    Result result = verify(loaded_.the_case, *backend, options);
    last_ = backend->take_usage();
    usage_.steps += last_.steps;
    for (const auto& [key, coverage] : last_.coverage) note_coverage(key, coverage);
    return result;
  }

  void note_coverage(const std::string& key, const ShaderCoverage& coverage) {
    for (const CodeId id : reached_code(key, coverage)) reached_.insert(id);
    const CodeId shader = shader_id(key);
    if (std::ranges::count(usage_.shaders, shader) > 0) return;
    usage_.shaders.push_back(shader);
    if (request_.known_shaders && std::ranges::count(*request_.known_shaders, shader) == 0)
      usage_.outlines.push_back(outline_of(key, coverage));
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
    usage_.main_steps = last_.steps;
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
        usage_.over_limit_elsewhere = true;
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
    if (explaining_finding(failure) == nullptr) failure.diagnosis = need;
    for (Finding& finding : failure.findings) {
      if (!finding.is_allowed()) finding.condition = need->text;
    }
    return true;
  }

  const LoadedCase& loaded_;
  const CheckRequest& request_;
  std::vector<SimulatedDevice> devices_;
  std::vector<DeviceVerdict> verdicts_;  ///< The main device's comes first.
  std::set<Property> relevant_;          ///< The properties that can change the case's result.
  interpreter::Usage last_;
  std::set<CodeId> reached_;
  CheckUsage usage_;
};

Json usage_json(const CheckUsage& usage) {
  Json skipped = Json::Object{};
  for (const auto& [device, reason] : usage.skipped) skipped.set(device, reason);
  Json::Array outlines;
  for (const ShaderOutline& outline : usage.outlines) outlines.push_back(to_json(outline));
  return Json::Object{{"steps", usage.steps},
                      {"main_steps", usage.main_steps},
                      {"on_all_devices", usage.on_all_devices},
                      {"over_limit", usage.over_limit},
                      {"reached", usage.reached},
                      {"shaders", usage.shaders},
                      {"outlines", std::move(outlines)},
                      {"tried", usage.tried},
                      {"skipped", std::move(skipped)}};
}

}  // namespace

Job check_job(Job job, const CheckRequest& request) {
  job.action = "check";
  job.arguments = Json::Object{{"devices", request.devices},
                               {"on_all_devices", request.on_all_devices},
                               {"step_limit", request.step_limit},
                               {"diagnose", request.diagnose},
                               {"then_on_backend", request.then_on_backend}};
  if (request.known_shaders) job.arguments.set("known_shaders", *request.known_shaders);
  return job;
}

CheckedCase check_on_interpreter(const LoadedCase& loaded, const CheckRequest& request) {
  DeviceTour tour(loaded, request);
  CheckedCase checked;
  try {
    checked.result = tour.run();
    checked.usage = tour.take_usage();
  } catch (const OverBudget& reason) {
    checked = {{.status = Status::unsupported, .message = reason.what()}, tour.take_usage()};
    checked.usage.over_limit = true;
    checked.usage.steps += request.step_limit;
  }
  return checked;
}

Reply check_case(const Job& job, Session& session) {
  const JsonReader arguments(job.arguments, "a check");
  CheckRequest request{arguments.at("devices").strings(), arguments.at("on_all_devices").boolean(),
                       arguments.at("step_limit").integer(), arguments.at("diagnose").boolean(),
                       arguments.at("then_on_backend").boolean()};
  if (const auto known = arguments.find("known_shaders")) request.known_shaders = read_code_ids(*known);
  const LoadedCase loaded = session.load(job);
  auto [result, usage] = check_on_interpreter(loaded, request);
  if (request.then_on_backend && request.on_all_devices && result.status == Status::pass) {
    Result on_backend = verify(loaded.the_case, session.backend(), loaded.options);
    if (is_failure(on_backend.status)) result = std::move(on_backend);
  }
  return {std::move(result), usage_json(usage)};
}

CheckUsage usage_of(const Reply& reply) {
  if (reply.data.is_null()) return {};
  const JsonReader data(reply.data, "the reply to a check");
  CheckUsage usage{.steps = data.at("steps").integer(),
                   .main_steps = data.at("main_steps").integer(),
                   .on_all_devices = data.at("on_all_devices").boolean(),
                   .over_limit = data.at("over_limit").boolean(),
                   .reached = read_code_ids(data.at("reached")),
                   .shaders = read_code_ids(data.at("shaders")),
                   .tried = data.at("tried").strings()};
  for (const JsonReader& outline : data.at("outlines").elements())
    usage.outlines.push_back(read_outline(outline));
  for (const auto& [device, reason] : data.at("skipped").members())
    usage.skipped.emplace(device, reason.string());
  return usage;
}

}  // namespace opgate
