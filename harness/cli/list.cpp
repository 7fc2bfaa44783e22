#include <memory>

#include "harness/cli/options.hpp"
#include "harness/select/workload.hpp"
#include "support/files/files.hpp"
#include "support/text/tell.hpp"

namespace opgate {

Command list_command() {
  Command command{
      "list", "Print the ids of the selected cases", {"opgate list --filter 'mm/*' --exclude '*f16*'"}};
  const auto options = std::make_shared<WorkloadOptions>();
  add_workload_options(command, *options);
  command.action = [options] {
    const Workload workload(*options);
    std::string ids;
    for (size_t task = 0; task < workload.size(); ++task) ids += workload.id(task) + '\n';
    write_file("-", ids);
    for (const std::string& complaint : workload.complaints()) tell(complaint);
    return kExitPassed;
  };
  return command;
}

}  // namespace opgate
