#include "harness/cli/command.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "harness/cases/user_ops.hpp"

namespace opgate {

// Each command is defined in the file with its name.
Command run_command();
Command check_command();
Command mutate_command();
Command list_command();
Command init_command();
Command import_command();
Command bench_command();
Command compare_command();
Command report_command();
Command fuzz_command();
Command accuracy_command();
Command judge_command();
Command ops_command();
Command devices_command();
Command completion_command();

std::vector<Command> all_commands() {
  std::vector<Command> commands{
      run_command(),    check_command(),  mutate_command(),  list_command(),    init_command(),
      import_command(), bench_command(),  compare_command(), fuzz_command(),    accuracy_command(),
      judge_command(),  report_command(), ops_command(),     devices_command(), completion_command(),
  };
  constexpr std::array<std::string_view, 5> kWithoutOps{"import", "compare", "report", "devices",
                                                        "completion"};
  for (Command& command : commands) {
    if (std::ranges::count(kWithoutOps, command.name) > 0) continue;
    command.custom("--ops", "FILE", cases::define_ops_in_file, "Read your own ops from this file")
        .repeatable = true;
  }
  return commands;
}

}  // namespace opgate
