#include "harness/import/pte/listing.hpp"

#include <fmt/ranges.h>

#include <map>
#include <set>
#include <utility>

namespace opgate::pte {
namespace {

using OpCounts = std::map<std::string, int64_t>;

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string count_lines(const OpCounts& counts, std::string_view where) {
  std::string lines;
  for (const auto& [op, count] : counts) lines += fmt::format("  {:<18} {:>5}  {}\n", where, count, op);
  return lines;
}

int64_t total_of(const OpCounts& counts) {
  int64_t total = 0;
  for (const auto& [op, count] : counts) total += count;
  return total;
}

}  // namespace

std::string delegation_listing(const Method& method) {
  std::map<const VulkanGraph*, int64_t> graphs;
  int64_t delegates = 0;
  OpCounts on_host;
  OpCounts elsewhere;
  for (const Instruction& instruction : method.instructions) {
    if (instruction.kind == Instruction::Kind::kernel) ++on_host[instruction.call.op.full];
    if (instruction.kind != Instruction::Kind::delegate) continue;
    ++(instruction.graph ? graphs[instruction.graph.get()] : elsewhere[instruction.call.op.full]);
    delegates += instruction.graph ? 1 : 0;
  }
  OpCounts delegated;
  for (const auto& [graph, uses] : graphs) {
    for (const OpCall& call : graph->calls) delegated[call.op.full] += uses;
  }
  return fmt::format("method {}: {} in {}, {} on the CPU\n", method.name,
                     counted(total_of(delegated), "call"), counted(delegates, "Vulkan delegate"),
                     counted(total_of(on_host), "call")) +
         count_lines(delegated, "delegated") + count_lines(on_host, "not delegated, CPU") +
         count_lines(elsewhere, "another delegate");
}

std::vector<std::string> host_ops(const std::vector<Method>& methods) {
  std::set<std::string> names;
  for (const Method& method : methods) {
    for (const Instruction& instruction : method.instructions) {
      if (instruction.kind == Instruction::Kind::kernel) names.insert(instruction.call.op.full);
    }
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> untranslated_lines(const std::string& method,
                                            const std::vector<Untranslated>& calls) {
  constexpr size_t kMostPlaces = 20;
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::map<std::string, size_t> group_of;
  for (const Untranslated& call : calls) {
    const auto [group, is_new] =
        group_of.try_emplace(fmt::format("{}: {}", call.op, call.reason), groups.size());
    if (is_new) groups.push_back({group->first, {}});
    groups[group->second].second.push_back(call.place);
  }
  std::vector<std::string> lines;
  for (auto& [what, places] : groups) {
    if (const size_t count = places.size(); count > kMostPlaces + 1) {
      places.resize(kMostPlaces);
      places.push_back(fmt::format("and {} more", count - kMostPlaces));
    }
    lines.push_back(fmt::format("{} (method {}, {})", what, method, fmt::join(places, "; ")));
  }
  return lines;
}

}  // namespace opgate::pte
