#include "harness/check/program/recording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <tuple>

#include "backends/capture/saved.hpp"
#include "support/error.hpp"
#include "support/files/files.hpp"
#include "support/os/system.hpp"

namespace opgate {
namespace {

constexpr size_t kLargestTally = size_t{1} << 20;
constexpr int64_t kLargestCount = int64_t{1} << 40;

/// The files of a folder that have this extension. Numbers in their names sort by value.
std::vector<std::string> files_with(const std::string& folder, std::string_view extension) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == extension) files.push_back(entry.path().string());
  }
  std::ranges::sort(files, {}, [](const std::string& file) {
    return std::tuple(file.substr(0, file.rfind('-')), file.size(), file);
  });
  return files;
}

/// The value of a variable that holds a list, with one more item in front.
std::string with_first_item(const char* variable, const std::string& item) {
  const char* others = std::getenv(variable);
  return others == nullptr || *others == '\0' ? item : item + ':' + others;
}

}  // namespace

int64_t add_tally(Recording& recording, std::string_view text, const std::string& file) {
  ++recording.devices;
  // The layer fills a new tally with line ends, and leaves it so if the disk is full.
  if (text.find_first_not_of('\n') == std::string_view::npos) {
    ++recording.uncounted_devices;
    return 0;
  }
  if (!text.starts_with(capture::kTallyFirstLine))
    fail("{}: this is not a tally of this version of opgate", file);
  std::istringstream lines(std::string(text.substr(capture::kTallyFirstLine.size())));
  int64_t recorded = 0;
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    int64_t count = 0;
    std::string kind;
    std::string reason;
    std::istringstream words(line);
    if (!std::getline(words >> count >> kind >> std::ws, reason) || count < 0 || count > kLargestCount)
      fail("{}: this tally is damaged: a line is not \"COUNT CLASS TEXT\"", file);
    recorded += kind == capture::kSubmittedClass ? count : -count;
    if (kind == capture::kSubmittedClass || count == 0) continue;
    recording.skipped[reason] += count;
    if (kind != capture::kBudgetClass) recording.unrecordable += count;
  }
  return recorded;
}

void Recording::add(const std::string& path) {
  if (!std::filesystem::is_directory(path)) {
    files.push_back(path);
    return;
  }
  int64_t missing = 0;
  for (const std::string& tally : files_with(path, capture::kTallyExtension))
    missing += add_tally(*this, read_file(tally, kLargestTally), tally);
  for (std::string& file : files_with(path, capture::kSavedExtension)) {
    files.push_back(std::move(file));
    --missing;
  }
  if (missing <= 0) return;
  skipped["the program ended before the device reached them, or before they were saved"] += missing;
  unrecordable += missing;
}

bool is_recording(const std::string& path) {
  return capture::is_saved_dispatch(path) || !files_with(path, capture::kTallyExtension).empty() ||
         !files_with(path, capture::kSavedExtension).empty();
}

std::map<std::string, std::string> layer_variables(const capture::Settings& settings) {
  const std::filesystem::path prefix = os::program_path().parent_path().parent_path();
  const std::filesystem::path manifests = prefix / "share/vulkan/explicit_layer.d";
  for (const auto& file :
       {manifests / "VkLayer_opgate_capture.json", prefix / "lib/libVkLayer_opgate_capture.so"}) {
    if (!std::filesystem::exists(file))
      fail("opgate's Vulkan layer is not installed: {} is missing", file.string());
  }
  // The loader ignores VK_ADD_LAYER_PATH if VK_LAYER_PATH is set.
  const char* search = std::getenv("VK_LAYER_PATH") != nullptr ? "VK_LAYER_PATH" : "VK_ADD_LAYER_PATH";
  return {{search, with_first_item(search, manifests.string())},
          {"VK_INSTANCE_LAYERS", with_first_item("VK_INSTANCE_LAYERS", capture::kLayerName)},
          {capture::kFolderVariable, std::filesystem::absolute(settings.folder).string()},
          {capture::kShadersVariable, fmt::to_string(fmt::join(settings.shaders, "\n"))},
          {capture::kDispatchesVariable, std::to_string(settings.dispatches)},
          {capture::kShapesVariable, std::to_string(settings.shapes)},
          {capture::kMegabytesVariable, std::to_string(settings.megabytes)}};
}

}  // namespace opgate
