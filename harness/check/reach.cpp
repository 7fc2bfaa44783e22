#include "harness/check/reach.hpp"

#include <algorithm>
#include <utility>

#include "backends/shader/includes.hpp"

namespace opgate {

void Reach::learn(const ShaderOutline& outline) {
  if (!shaders_.insert(outline.id).second) return;
  const auto counts = [&](const std::string& file) { return built_in_ || !shader::embedded_text(file); };
  std::map<std::pair<std::string, int64_t>, int> branches_on_line;
  for (const ShaderOutline::Block& block : outline.blocks) {
    for (const auto& [file, line] : block.lines) {
      if (counts(file)) goals_of_code_.emplace(block.id, number_of({file, line}));
    }
    if (block.lines.empty() || !counts(block.lines.back().first)) continue;
    const auto& exit = block.lines.back();
    for (const CodeId branch : block.branches) {
      const size_t goal = number_of({exit.first, exit.second, branches_on_line[exit]++});
      goals_of_code_.emplace(branch, goal);
      constants_[goal].insert(block.constants.begin(), block.constants.end());
    }
  }
}

std::set<size_t> Reach::goals_of(std::span<const CodeId> code) const {
  std::set<size_t> goals;
  for (const CodeId id : code) {
    for (auto [at, end] = goals_of_code_.equal_range(id); at != end; ++at) goals.insert(at->second);
  }
  return goals;
}

bool Reach::would_gain(const CheckUsage& usage) {
  for (const ShaderOutline& outline : usage.outlines) learn(outline);
  return !std::ranges::includes(reached_, goals_of(usage.reached));
}

void Reach::add(size_t task, Status status, const CheckUsage& usage) {
  for (const ShaderOutline& outline : usage.outlines) learn(outline);
  if (status == Status::unsupported) return;
  Visit& visit = visits_[task];
  visit.steps = usage.main_steps;
  visit.passed = status == Status::pass;
  visit.on_all_devices |= usage.on_all_devices;
  visit.shaders.insert(usage.shaders.begin(), usage.shaders.end());
  visit.goals.merge(goals_of(usage.reached));
  reached_.insert(visit.goals.begin(), visit.goals.end());
}

bool Reach::reaches(const Visit& visit, const std::string& file, int64_t first_line,
                    int64_t last_line) const {
  return std::any_of(goals_.lower_bound({file, first_line}), goals_.lower_bound({file, last_line + 1}),
                     [&](const auto& goal) { return visit.goals.contains(goal.second); });
}

std::set<std::string> Reach::files() const {
  std::set<std::string> files;
  for (const auto& entry : goals_) files.insert(entry.first.file);
  return files;
}

std::set<double> Reach::constants_of_missed_branches() const {
  std::set<double> constants;
  for (const auto& [goal, number] : goals_) {
    if (goal.branch >= 0 && !reached_.contains(number) &&
        reached_.contains(goals_.at({goal.file, goal.line})))
      constants.insert(constants_.at(number).begin(), constants_.at(number).end());
  }
  return constants;
}

std::vector<FileCoverage> Reach::coverage() const {
  std::vector<int64_t> cases(goals_.size());
  for (const auto& entry : visits_) {
    for (const size_t goal : entry.second.goals) ++cases[goal];
  }
  std::vector<FileCoverage> files;
  for (const auto& [goal, number] : goals_) {
    if (files.empty() || files.back().file != goal.file) files.push_back({goal.file});
    if (goal.branch < 0) {
      files.back().lines.push_back({goal.line, cases[number]});
    } else {
      files.back().lines.back().branches.push_back(cases[number]);
    }
  }
  return files;
}

}  // namespace opgate
