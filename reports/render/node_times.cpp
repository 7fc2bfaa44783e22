#include "reports/render/node_times.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "reports/render/text.hpp"

namespace opgate {

Table node_table(const Measurement& timing, size_t most) {
  using enum Column::Holds;
  std::vector<NodeTime> nodes = timing.nodes;
  std::ranges::stable_sort(nodes, std::greater(), &NodeTime::us);
  nodes.resize(std::min(nodes.size(), most));
  std::ranges::sort(nodes, {}, &NodeTime::index);
  Table table{.columns = {{"node", figures},
                          {"op", users_text},
                          {"time", figures},
                          {"share", figures},
                          {"output", users_text},
                          {"kernels", users_text}}};
  const bool has_modules =
      std::ranges::any_of(nodes, [](const NodeTime& node) { return !node.module.empty(); });
  if (has_modules) table.columns.push_back({"module", users_text});
  for (const NodeTime& node : nodes) {
    constexpr size_t kKernelsWidth = 40;
    auto& row = table.rows.emplace_back(std::vector<Cell>{
        {std::to_string(node.index)},
        {printable_line(node.op)},
        {format_time(node.us)},
        {fmt::format("{:.1f}%", 100 * node.share)},
        {printable_line(node.output)},
        {shortened(printable_line(fmt::format("{}", fmt::join(node.kernels, ", "))), kKernelsWidth)}});
    if (has_modules) row.push_back({printable_line(node.module)});
  }
  return table;
}

std::string describe_node_times(const Measurement& timing, size_t most) {
  constexpr size_t kOpsNamed = 5;
  double total = 0;
  std::map<std::string, double> by_op;
  for (const NodeTime& node : timing.nodes) {
    total += node.us;
    by_op[node.op] += node.share;
  }
  std::vector<std::pair<std::string, double>> ops(by_op.begin(), by_op.end());
  std::ranges::stable_sort(ops, std::greater(), &std::pair<std::string, double>::second);
  std::string text = fmt::format(
      "its {} take {} when each runs alone:", counted(std::ssize(timing.nodes), "node"), format_time(total));
  for (size_t index = 0; index < std::min(ops.size(), kOpsNamed); ++index)
    text += fmt::format("{} {} {:.0f}%", index > 0 ? "," : "", printable_line(ops[index].first),
                        100 * ops[index].second);
  return timing.nodes.size() > most ? text + fmt::format("; these are the {} slowest", most) : text;
}

}  // namespace opgate
