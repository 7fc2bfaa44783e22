#pragma once

#include <span>
#include <string>
#include <string_view>

namespace opgate::shader {

/// For GLSL that does not compile: a note that names the macros it seems to lack, or "" if there are none.
/// These are the upper-case names that `preprocessed` uses and does not declare. `sources` are the texts of
/// the shader and of the files it includes. If one defines such a macro inside an `#if`, the note also names
/// the macros in that condition.
std::string missing_macros_note(std::string_view preprocessed, std::span<const std::string_view> sources);

}  // namespace opgate::shader
