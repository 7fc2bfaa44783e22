// vulkan_host SCENARIO [fault]: an ordinary Vulkan program that knows nothing of opgate, for `opgate check`
// to check.
#include <cstdio>
#include <string_view>

#include "tests/programs/host/gather.hpp"

int main(int argc, char** argv) {
  namespace host = opgate::testing::host;
  for (const auto& scenarios : {host::binding_scenarios(), host::submitting_scenarios()}) {
    for (const host::Scenario& scenario : scenarios) {
      if (argc < 2 || std::string_view(argv[1]) != scenario.name) continue;
      scenario.run(argc > 2 && std::string_view(argv[2]) == "fault");
      return 0;
    }
  }
  std::fputs("usage: vulkan_host SCENARIO [fault]\n", stderr);
  return 2;
}
