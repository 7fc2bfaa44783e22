// What the shipped suite must give every op. Mutants of the built-in kernels survive where it lacks these.
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <map>
#include <ranges>
#include <set>

#include "harness/cases/catalog.hpp"
#include "ops/graph/registry.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate {
namespace {

using ::testing::IsEmpty;

std::vector<Call> shipped_calls() {
  std::vector<Call> calls;
  const Selection selection{.excluded_tags = {"slow", "bench"}};
  for (const Entry& entry : find_cases({testing::source_path("cases")}, selection).entries) {
    const Graph graph = entry.check().graph;
    if (graph.nodes().size() == 1) calls.push_back(graph.nodes().front().call);
  }
  return calls;
}

TEST(Suite, GivesEachOpALargeTensorAndEachInputAnOffset) {
  constexpr int64_t kPast16Bits = 1 << 16;
  std::set<std::string> lack_size;
  for (const Op& op : all_ops()) lack_size.insert(op.name);
  lack_size.erase("scalar_tensor");  // It always has one element.
  std::map<std::string, bool> has_offset;
  for (const Call& call : shipped_calls()) {
    if (call.out().numel() > kPast16Bits) lack_size.erase(call.op->name);
    for (size_t input = 0; input < call.inputs.size(); ++input) {
      if (!call.has(input) || call.in(input).numel() == 0) continue;
      if (call.in(input).numel() > kPast16Bits) lack_size.erase(call.op->name);
      has_offset[call.op->name + " " + call.op->input(input).name] |= call.in(input).layout.offset > 0;
    }
  }
  std::erase_if(has_offset, [](const auto& entry) { return entry.second; });
  EXPECT_THAT(lack_size, IsEmpty()) << fmt::format("{}", fmt::join(lack_size, " "));
  EXPECT_THAT(has_offset, IsEmpty()) << fmt::format("{}", fmt::join(std::views::keys(has_offset), ", "));
}

}  // namespace
}  // namespace opgate
