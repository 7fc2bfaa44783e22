#include "backends/shader/compile.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>
#include <glslang/build_info.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <spirv-tools/libspirv.hpp>
#include <sstream>

#include "backends/shader/disk_cache.hpp"
#include "backends/shader/includes.hpp"
#include "backends/shader/missing_macros.hpp"
#include "ops/plan/kernel.hpp"
#include "support/error.hpp"

namespace opgate::shader {
namespace {

constexpr std::string_view kSpirvMagic = "\x03\x02\x23\x07";
constexpr size_t kMaxIncludeDepth = 64;
constexpr std::string_view kNotText =
    "the file holds null bytes, as binary and UTF-16 files do; GLSL must be saved as UTF-8";

struct Target {
  std::string_view name;
  glslang::EShTargetClientVersion vulkan;
  glslang::EShTargetLanguageVersion spirv;
};

const Target& find_target(const ShaderSource& source) {
  // Vulkan 1.4 uses the same SPIR-V version as 1.3.
  static constexpr std::array<Target, 5> kTargets{{
      {"vulkan1.0", glslang::EShTargetVulkan_1_0, glslang::EShTargetSpv_1_0},
      {"vulkan1.1", glslang::EShTargetVulkan_1_1, glslang::EShTargetSpv_1_3},
      {"vulkan1.2", glslang::EShTargetVulkan_1_2, glslang::EShTargetSpv_1_5},
      {"vulkan1.3", glslang::EShTargetVulkan_1_3, glslang::EShTargetSpv_1_6},
      {"vulkan1.4", glslang::EShTargetVulkan_1_3, glslang::EShTargetSpv_1_6},
  }};
  for (const Target& target : kTargets) {
    if (target.name == source.target) return target;
  }
  fail("{}: the target \"{}\" is not one of vulkan1.0 to vulkan1.4", source.path, source.target);
}

/// Finds included files, and lists them for the cache. For each, the list has the name, the including file
/// and the digest of the text, each followed by a zero byte.
class RecordingIncluder : public glslang::TShader::Includer {
 public:
  explicit RecordingIncluder(const ShaderSource& source) : source_(source) {}

  IncludeResult* includeSystem(const char* name, const char* includer, size_t depth) override {
    if (depth > kMaxIncludeDepth)
      return &results_.emplace_back("", kTooDeep.data(), kTooDeep.size(), nullptr);
    auto found = find_include(source_, name, includer);
    if (found && found->text.find('\0') != std::string::npos)
      return &results_.emplace_back("", kNotText.data(), kNotText.size(), nullptr);
    if (!found) return &results_.emplace_back("", kNotFound.data(), kNotFound.size(), nullptr);
    const SourceFile& file = files_.emplace_back(std::move(*found));
    include_list_ += std::string(name) + '\0' + includer + '\0' + digest(file.text) + '\0';
    return &results_.emplace_back(file.path, file.text.data(), file.text.size(), nullptr);
  }
  void releaseInclude(IncludeResult* /*result*/) override {}

  const std::string& include_list() const { return include_list_; }
  const std::deque<SourceFile>& files() const { return files_; }

 private:
  static constexpr std::string_view kTooDeep = "includes nest too deeply; does this file include itself?";
  static constexpr std::string_view kNotFound = "no such file beside this one or in include_dirs";

  const ShaderSource& source_;
  std::deque<SourceFile> files_;
  std::deque<IncludeResult> results_;
  std::string include_list_;
};

/// Whether every #include in a RecordingIncluder's list still finds the same text.
bool includes_unchanged(const ShaderSource& source, const std::string& include_list) {
  std::istringstream stream(include_list);
  std::string name;
  std::string includer;
  std::string text_digest;
  while (getline(stream, name, '\0') && getline(stream, includer, '\0') &&
         getline(stream, text_digest, '\0')) {
    const auto file = find_include(source, name, includer);
    if (!file || digest(file->text) != text_digest) return false;
  }
  return true;
}

std::string preamble_of(const ShaderSource& source) {
  std::string preamble = "#extension GL_GOOGLE_include_directive : enable\n";
  if (source.entry != "main") preamble += fmt::format("#define {} main\n", source.entry);
  for (const auto& [name, value] : source.defines) {
    std::string line = fmt::format("#define {} {}", name, value);
    std::ranges::replace(line, '\n', ' ');
    preamble += line + '\n';
  }
  return preamble;
}

[[noreturn]] void fail_with_log(const ShaderSource& source, const char* log, const std::string& note = {}) {
  std::istringstream lines(log);
  std::string errors;
  for (std::string line; getline(lines, line);) {
    const bool summary = line.find("compilation terminated") != std::string::npos ||
                         line.find("No code generated") != std::string::npos;
    if (line.starts_with("ERROR: ") && !summary) errors += "\n" + line.substr(std::strlen("ERROR: "));
  }
  fail("{} does not compile:{}{}", source.path, errors.empty() ? log : errors, note);
}

std::vector<uint32_t> compile_glsl(const ShaderSource& source, std::string_view text, LineInfo lines,
                                   RecordingIncluder& includer) {
  [[maybe_unused]] static const bool initialized = glslang::InitializeProcess();
  if (text.find('\0') != std::string_view::npos) fail("{}: {}", source.path, kNotText);
  const Target& target = find_target(source);
  const std::string preamble = preamble_of(source);
  const char* characters = text.data();
  const char* name = source.path.c_str();
  const auto length = static_cast<int>(text.size());

  const auto set_up = [&](glslang::TShader& shader) {
    shader.setStringsWithLengthsAndNames(&characters, &length, &name, 1);
    shader.setPreamble(preamble.c_str());
    shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
    shader.setEnvClient(glslang::EShClientVulkan, target.vulkan);
    shader.setEnvTarget(glslang::EShTargetSpv, target.spirv);
  };
  glslang::TShader shader(EShLangCompute);
  set_up(shader);
  // Lift glslang's limits. The device's own limits are checked later.
  TBuiltInResource resources = *GetDefaultResources();
  resources.maxComputeWorkGroupSizeX = resources.maxComputeWorkGroupSizeY = 1 << 16;
  resources.maxComputeWorkGroupSizeZ = 1 << 16;
  const auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules |
                                              (lines == LineInfo::keep ? EShMsgDebugInfo : EShMsgDefault));
  if (!shader.parse(&resources, 450, false, rules, includer)) {
    glslang::TShader again(EShLangCompute);
    set_up(again);
    std::string preprocessed;
    again.preprocess(&resources, 450, ENoProfile, false, false, rules, &preprocessed, includer);
    std::vector<std::string_view> sources{text};
    for (const SourceFile& file : includer.files()) sources.emplace_back(file.text);
    fail_with_log(source, shader.getInfoLog(), missing_macros_note(preprocessed, sources));
  }

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) fail_with_log(source, program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::SpvOptions options;
  options.generateDebugInfo = lines == LineInfo::keep;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words, &options);
  return words;
}

void validate_spirv(const ShaderSource& source, const std::vector<uint32_t>& words) {
  const std::optional<std::string> found = validation_error(words);
  if (!found) return;
  const std::string& complaint = *found;
  if (complaint.starts_with("Invalid capability operand")) {
    throw Unsupported(
        fmt::format("{} needs a newer SPIRV-Tools than opgate was built with: {}", source.path, complaint));
  }
  fail("{} is not valid SPIR-V for Vulkan: {}", source.path, complaint);
}

std::vector<uint32_t> words_of(std::string_view bytes) {
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  std::copy_n(bytes.begin(), words.size() * sizeof(uint32_t), reinterpret_cast<char*>(words.data()));
  return words;
}

std::string_view text_of(const ShaderSource& source) {
  if (source.code) return *source.code;
  const auto text = embedded_text(source.path);
  if (!text) fail("there is no built-in shader {}", source.path);
  return *text;
}

}  // namespace

std::optional<std::string> validation_error(const std::vector<uint32_t>& words, const BlockLayouts& layouts) {
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_3);
  std::string complaint;
  tools.SetMessageConsumer([&](spv_message_level_t, const char*, const spv_position_t&, const char* message) {
    if (complaint.empty()) complaint = message;
  });
  spvtools::ValidatorOptions options;
  options.SetScalarBlockLayout(layouts.scalar);
  options.SetWorkgroupScalarBlockLayout(true);
  options.SetUniformBufferStandardLayout(layouts.std430_uniforms);
  if (tools.Validate(words.data(), words.size(), options)) return std::nullopt;
  return complaint;
}

std::string source_key(const ShaderSource& source) {
  std::string key = source.path + '\0' + source.entry + '\0' + source.target + '\0';
  if (source.code) key += digest(*source.code);
  for (const auto& [name, value] : source.defines)
    key.append(1, '\0').append(name).append(1, ' ').append(value);
  for (const std::string& folder : source.include_dirs) key.append(1, '\1').append(folder);
  if (const auto& edit = source.edit)
    key += fmt::format("\4{} {} {} {}", edit->offset, edit->length, edit->file, edit->text);
  return key;
}

Spirv compile(const ShaderSource& source, LineInfo lines) {
  const std::string_view text = text_of(source);
  const bool binary = text.starts_with(kSpirvMagic);
  if (binary ? text.size() % sizeof(uint32_t) != 0 : source.path.ends_with(".spv")) {
    fail("{} is not SPIR-V: a module is a whole number of 32-bit words, and the first is 0x07230203",
         source.path);
  }
  const std::string entry = binary ? source.entry : "main";
  const std::string key =
      fmt::format("{}.{}.{} {} {} {}", GLSLANG_VERSION_MAJOR, GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH,
                  digest(text), static_cast<int>(lines), source_key(source));
  // A cache entry is the list of includes, followed by the module.
  if (const auto cached = cache_load("spirv", key)) {
    const size_t start = cached->find(kSpirvMagic);
    if (start != std::string::npos && includes_unchanged(source, cached->substr(0, start))) {
      return {words_of(std::string_view(*cached).substr(start)), entry};
    }
  }
  RecordingIncluder includer(source);
  std::vector<uint32_t> words =
      binary ? words_of(text)
             : compile_glsl(source, with_edit(source, source.path, std::string(without_bom(text))), lines,
                            includer);
  if (source.code || source.edit) validate_spirv(source, words);
  const std::string bytes(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
  cache_store("spirv", key, includer.include_list() + bytes);
  return {std::move(words), entry};
}

bool compiles_matrices() { return GLSLANG_VERSION_MAJOR >= 13; }
bool compiles_matrix2() { return GLSLANG_VERSION_MAJOR >= 16; }

}  // namespace opgate::shader
