#include <filesystem>
#include <memory>
#include <set>

#include "harness/cli/command.hpp"
#include "harness/gate/outputs.hpp"
#include "harness/gate/rerun.hpp"
#include "harness/manifest/draft.hpp"
#include "harness/manifest/entry_point.hpp"
#include "harness/manifest/manifest.hpp"
#include "ops/graph/registry.hpp"
#include "support/files/files.hpp"
#include "support/text/tell.hpp"

namespace opgate {
namespace {

struct InitArguments {
  ShaderSource shader;
  std::string op;
  std::string entry;
  std::string dtype;
  std::vector<std::string> defines;
  std::string output;
  bool force = false;
};

int write_draft(const InitArguments& arguments) {
  namespace fs = std::filesystem;
  ShaderSource shader = arguments.shader;
  shader.code = std::make_shared<const std::string>(read_file(shader.path, manifest::kMaxShaderBytes));
  shader.entry = arguments.entry.empty() ? manifest::default_entry_point(*shader.code) : arguments.entry;
  for (const std::string& define : arguments.defines) {
    const size_t equals = define.find('=');
    shader.defines[define.substr(0, equals)] = equals == std::string::npos ? "1" : define.substr(equals + 1);
  }
  const fs::path output = arguments.output.empty() ? fs::path(shader.path).replace_extension(".json")
                                                   : fs::path(arguments.output);
  const std::string text = manifest::draft_manifest(
      {find_op(arguments.op), shader,
       arguments.dtype.empty() ? std::nullopt : std::optional(parse_dtype(arguments.dtype)),
       output.parent_path()});
  if (output != "-") {
    const std::set<std::string> read = shader_files(shader.path, shader.include_dirs);
    refuse_to_overwrite({output}, {.files = {read.begin(), read.end()}});
    // An empty file may be replaced, because the shell creates one for `opgate init ... > FILE`.
    if (!arguments.force && fs::is_regular_file(output) && !fs::is_empty(output)) {
      fail("{}: the file already exists; use --force to replace it, or --output to choose another",
           output.string());
    }
    write_file(output, text);
  }
  write_file("-", text);
  if (output != "-") {
    tell(fmt::format("wrote {}; check each line marked GUESS, then run: {}", output.string(),
                     shell_command({"opgate", "run", "--kernel", output})));
  }
  return kExitPassed;
}

}  // namespace

Command init_command() {
  Command command{"init", "Write a draft manifest for a shader", {"opgate init softmax.comp --op softmax"}};
  const auto arguments = std::make_shared<InitArguments>();
  command.text("SHADER", "SHADER", arguments->shader.path, "The shader: a GLSL or SPIR-V file").required =
      true;
  command
      .text("--op", "OP", arguments->op,
            "The op that the shader computes: one that `opgate ops` lists, or custom.NAME")
      .required = true;
  command.text("--dtype", "DTYPE", arguments->dtype,
               "The element type of the shader's buffers (default f32)");
  command.list("-D,--define", "NAME[=VALUE]", arguments->defines, "Define a macro for the shader");
  command.list("-I,--include", "DIR", arguments->shader.include_dirs,
               "A folder to search for included files");
  command.text("--entry", "NAME", arguments->entry,
               "The shader's entry point (default: the only one, or main)");
  command.text("--target", "VERSION", arguments->shader.target,
               "The Vulkan version to compile GLSL for (default vulkan1.2)");
  command.text("-o,--output", "FILE", arguments->output,
               "The manifest to write (default: beside the shader); with -, it is only printed");
  command.flag("--force", arguments->force, "Replace the manifest if it already exists");
  command.action = [arguments] { return write_draft(*arguments); };
  return command;
}

}  // namespace opgate
