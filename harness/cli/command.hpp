#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "harness/gate/decide.hpp"

namespace opgate {

struct Option {
  std::string name;         ///< "--seed", or for a positional argument "PATH".
  std::string placeholder;  ///< "N"; empty for a flag.
  std::string help;
  /// Called once for each value; a flag gets an empty string. Throws Error for a bad value.
  std::function<void(const std::string&)> take;
  bool repeatable = false;
  bool required = false;
  bool names_report = false;  ///< Its value is the path of a report.
};

/// A command as plain data, so that only main.cpp has to compile the parser.
/// The variables that options write to must live as long as `action`. Usually `action` owns them.
struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;  ///< Whole command lines.
  std::vector<Option> options;
  /// Returns the exit status. It may throw Error or NoDevice.
  std::function<int()> action;
  /// If this is set, the words after `--` are a program to run, and it gets them before `action` is called.
  std::function<void(std::vector<std::string>)> take_program;

  // Each adds an option and returns it, so that it can be made `required`.
  Option& flag(std::string option, bool& target, std::string help);
  Option& text(std::string option, std::string placeholder, std::string& target, std::string help);
  Option& list(std::string option, std::string placeholder, std::vector<std::string>& target,
               std::string help);
  Option& integer(std::string option, int64_t& target, int64_t min, int64_t max, std::string help);
  /// A number above zero.
  Option& number(std::string option, std::string placeholder, double& target, std::string help);
  Option& custom(std::string option, std::string placeholder, std::function<void(const std::string&)> take,
                 std::string help);
};

/// Throws Error unless the whole text is a decimal integer in that range.
int64_t parse_integer(const std::string& text, int64_t min, int64_t max);

/// What `--version` prints.
std::string version_line();

/// Every command, in the order of `--help`.
std::vector<Command> all_commands();

/// Calls `action`, and turns what it throws into a message and an exit status.
int exit_status_of(const std::function<int()>& action);

}  // namespace opgate
