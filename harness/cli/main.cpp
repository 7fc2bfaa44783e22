#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <string_view>

#include "harness/cli/actions.hpp"
#include "harness/cli/command.hpp"
#include "harness/cli/earlier_reports.hpp"
#include "harness/worker/serve.hpp"
#include "ops/matmul/dots.hpp"
#include "support/error.hpp"
#include "support/text/suggest.hpp"

namespace opgate {
namespace {

std::string examples_footer(const std::vector<std::string>& examples) {
  std::string footer = "Examples:";
  for (const std::string& example : examples) footer += "\n  " + example;
  return footer;
}

void declare_option(CLI::App& app, const Option& option) {
  if (option.placeholder.empty()) {
    app.add_flag_callback(option.name, [&] { option.take(""); }, option.help);
    return;
  }
  const auto take_all = [&](const std::vector<std::string>& values) {
    try {
      for (const std::string& value : values) option.take(value);
    } catch (const Error& error) {
      fail("{}: {}", option.name, error.what());
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.name, CLI::callback_t(take_all), option.help);
  added->required(option.required)
      ->multi_option_policy(option.repeatable ? CLI::MultiOptionPolicy::TakeAll
                                              : CLI::MultiOptionPolicy::TakeLast);
  if (option.name.starts_with('-')) {
    added->type_name(option.placeholder);
  } else if (option.repeatable) {
    added->expected(1, -1)->allow_extra_args();
  }
}

/// Refuses any word that the parser did not recognise, and suggests a known one. `command` is null at the top
/// level.
void refuse_extras(const CLI::App& app, const std::vector<Command>& commands, const Command* command) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;
    std::vector<std::string> known;
    if (command != nullptr) {
      for (const Option& option : command->options) known.push_back(option.name);
    } else {
      for (const Command& other : commands) known.push_back(other.name);
    }
    const char* what = word.starts_with('-') ? "unknown option"
                       : command != nullptr  ? "unexpected argument"
                                             : "unknown command";
    const std::string hint = did_you_mean(word.substr(0, word.find('=')), known);
    fail("{} \"{}\"{}", what, word, hint.empty() ? "; see --help" : hint);
  }
}

int dispatch_command(int argc, char** argv) {
  const std::vector<Command> commands = all_commands();
  const EarlierReports earlier = set_aside_earlier_reports({argv + 1, argv + argc}, commands);
  CLI::App app("Conformance and benchmark harness for GPU tensor operators.", "opgate");
  app.allow_extras()->require_subcommand(0, 1);
  app.set_version_flag("--version", version_line(), "Print the version");
  app.footer(examples_footer({"opgate run --filter 'softmax/*'", "opgate run --help"}));
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    parser->footer(examples_footer(command.examples));
    for (const Option& option : command.options) declare_option(*parser, option);
  }
  const auto named = argc < 2 ? commands.end() : std::ranges::find(commands, argv[1], &Command::name);
  char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
  const bool has_program = named != commands.end() && named->take_program && dashes != argv + argc;
  try {
    app.parse(has_program ? static_cast<int>(dashes - argv) : argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  refuse_extras(app, commands, nullptr);
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    refuse_extras(*app.get_subcommand(command.name), commands, &command);
    if (has_program) command.take_program({dashes + 1, argv + argc});
    return command.action();
  }
  std::fputs(app.help().c_str(), stderr);
  return kExitBadInput;
}

}  // namespace
}  // namespace opgate

int main(int argc, char** argv) {
  opgate::matmul::stop_blas_threads();
  const bool is_worker = argc == 2 && argv[1] == opgate::kWorkerArgument;
  return opgate::exit_status_of(
      [&] { return is_worker ? opgate::serve(opgate::perform) : opgate::dispatch_command(argc, argv); });
}
