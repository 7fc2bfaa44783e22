#include "harness/cli/earlier_reports.hpp"

#include <algorithm>
#include <map>

namespace opgate {

EarlierReports set_aside_earlier_reports(const std::vector<std::string>& words,
                                         const std::vector<Command>& commands) {
  // If the command is mistyped, the report options of every command count.
  const auto named = words.empty() ? commands.end() : std::ranges::find(commands, words[0], &Command::name);
  const auto is_report_option = [&](const std::string& name) {
    return std::ranges::any_of(commands, [&](const Command& command) {
      const auto option = std::ranges::find(command.options, name, &Option::name);
      return (named == commands.end() || &command == &*named) && option != command.options.end() &&
             option->names_report;
    });
  };

  std::map<std::string, std::string> path_for_option;  // If an option is repeated, its last value counts.
  std::vector<std::string> others;
  bool options_ended = false;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    options_ended = options_ended || word == "--";
    if (options_ended || !word.starts_with('-')) {
      others.push_back(word);
      continue;
    }
    if (word == "-h" || word == "--help" || word == "--version") return {{}, {}};
    const size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (equals != std::string::npos) {
      (is_report_option(name) ? path_for_option[name] : others.emplace_back()) = word.substr(equals + 1);
    } else if (is_report_option(name) && at + 1 < words.size()) {
      path_for_option[name] = words[++at];
    }
  }
  std::vector<std::string> reports;
  reports.reserve(path_for_option.size());
  for (const auto& [option, path] : path_for_option) reports.push_back(path);
  return {reports, others};
}

}  // namespace opgate
