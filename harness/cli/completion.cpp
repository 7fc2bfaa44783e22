#include <memory>

#include "harness/cli/command.hpp"
#include "support/error.hpp"
#include "support/files/files.hpp"

namespace opgate {
namespace {

std::string long_options(const Command& command) {
  std::string words = "--help";
  for (const Option& option : command.options) {
    const size_t start = option.name.find("--");
    if (start != std::string::npos) words += " " + option.name.substr(start);
  }
  return words;
}

/// The script completes commands and options. For any other word, the shell offers file names.
std::string bash_script() {
  std::string names;
  std::string arms;
  for (const Command& command : all_commands()) {
    names += command.name + " ";
    arms += fmt::format("    *:{}:-*) words='{}' ;;\n", command.name, long_options(command));
  }
  return fmt::format(R"sh(_opgate() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  case $COMP_CWORD:${{COMP_WORDS[1]}}:$word in
    1:*) words='{}--help --version' ;;
{}  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _opgate opgate
)sh",
                     names, arms);
}

}  // namespace

Command completion_command() {
  Command command{"completion",
                  "Print a script that completes commands and options",
                  {"source <(opgate completion bash)"}};
  const auto shell = std::make_shared<std::string>("bash");
  command.text("SHELL", "SHELL", *shell, "bash (default) or zsh");
  command.action = [shell] {
    if (*shell != "bash" && *shell != "zsh") fail("completion supports bash and zsh, not \"{}\"", *shell);
    write_file("-", (*shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") + bash_script());
    return kExitPassed;
  };
  return command;
}

}  // namespace opgate
