// What `opgate check` and the layer agree on.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opgate::capture {

inline constexpr const char* kLayerName = "VK_LAYER_OPGATE_capture";

inline constexpr const char* kFolderVariable = "OPGATE_CAPTURE_FOLDER";
inline constexpr const char* kShadersVariable = "OPGATE_CAPTURE_SHADERS";  ///< One glob on each line.
inline constexpr const char* kDispatchesVariable = "OPGATE_CAPTURE_DISPATCHES";
inline constexpr const char* kShapesVariable = "OPGATE_CAPTURE_SHAPES";
inline constexpr const char* kMegabytesVariable = "OPGATE_CAPTURE_MEGABYTES";
inline constexpr int64_t kLargestSetting = 1'000'000'000;

/// What the layer records in each process. A shape is a grid and the sizes of what is bound.
struct Settings {
  std::string folder = "opgate-capture";
  std::vector<std::string> shaders;  ///< Globs for SavedDispatch::names. If there is none, all are recorded.
  int64_t dispatches = 3;            ///< Of each pipeline and shape.
  int64_t shapes = 64;               ///< Of each pipeline.
  int64_t megabytes = 1024;          ///< In all. One dispatch may take a quarter.
};

// A tally is a text file in which one device counts its dispatches, including those that are not saved. After
// its first line, each line is "COUNT CLASS TEXT".
inline constexpr std::string_view kTallyExtension = ".tally";
inline constexpr std::string_view kTallyFirstLine = "opgate tally 1\n";
inline constexpr std::string_view kSubmittedClass = "submitted";  ///< All of them.
inline constexpr std::string_view kBudgetClass = "budget";        ///< Skipped as the settings say.
inline constexpr std::string_view kFailedClass = "unable";        ///< The layer was not able to record them.

}  // namespace opgate::capture
