#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "backends/capture/settings.hpp"

namespace opgate {

/// What the layer left in one or more folders.
struct Recording {
  std::vector<std::string> files;  ///< Saved dispatches, in the order in which each process submitted them.
  std::map<std::string, int64_t> skipped;  ///< By reason.
  int64_t unrecordable = 0;                ///< Those of the skipped that no setting would have recorded.
  int64_t devices = 0;                     ///< Vulkan devices on which the layer was active.
  int64_t uncounted_devices = 0;           ///< Those whose tally could not be written.

  /// Adds a saved dispatch, or all in a folder. Throws Error if a tally is damaged.
  void add(const std::string& path);
};

/// Whether the path is a saved dispatch, or a folder in which the layer has written.
bool is_recording(const std::string& path);

/// Adds the counts of one tally's text, and returns the number of dispatches that were not skipped. Throws
/// Error.
int64_t add_tally(Recording& recording, std::string_view text, const std::string& file);

/// The environment variables that put a program under the layer. Throws Error if the layer is not installed.
std::map<std::string, std::string> layer_variables(const capture::Settings& settings);

}  // namespace opgate
