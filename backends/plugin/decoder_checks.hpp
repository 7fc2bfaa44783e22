#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/include/opgate/plugin.h"

namespace opgate::plugin {

// A plugin's decoder gives the expected values, so a bug that it shares with the kernel would pass. A decoder
// that writes only zeros would even pass a kernel that does nothing.

/// Tries the format's decoder on random blocks, and returns what is wrong with it, if anything.
std::optional<std::string> decoder_problem(const OpgateFormat& format);

/// Whether `decoder_problem` knows the right values for this format, from an independent decoder.
bool has_known_values(std::string_view format);

}  // namespace opgate::plugin
