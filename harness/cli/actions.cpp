#include "harness/cli/actions.hpp"

#include <map>
#include <string>

#include "harness/accuracy/sweep.hpp"
#include "harness/bench/actions.hpp"
#include "harness/check/action.hpp"
#include "harness/mutate/trial.hpp"

namespace opgate {
namespace {

Reply verify_action(const Job& job, Session& session) {
  const LoadedCase loaded = session.load(job);
  return {verify(loaded.the_case, session.backend(), loaded.options)};
}

/// The indices of the GPUs or, on a machine with none, of the software devices.
Reply list_gpus(const Job& /*job*/, Session& /*session*/) {
  const std::vector<DeviceInfo> devices = list_devices();
  Json indices;
  for (size_t index = 0; index < devices.size(); ++index) {
    if (runs_on_host(devices[index]) == runs_on_host(devices.front()))
      indices.push_back(std::to_string(index));
  }
  return {{}, indices};
}

}  // namespace

Reply perform(const Job& job, Session& session) {
  static const std::map<std::string, Reply (*)(const Job&, Session&)> actions{
      {"verify", verify_action}, {"prove", prove_case},          {"time", time_case},
      {"peaks", time_peaks},     {"accuracy", accuracy_action},  {"gpus", list_gpus},
      {"check", check_case},     {"mutant", mutate::try_mutant},
  };
  const auto action = actions.find(job.action);
  if (action == actions.end()) fail("this opgate has no action \"{}\"", job.action);
  return action->second(job, session);
}

}  // namespace opgate
