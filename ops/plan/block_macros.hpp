#pragma once

#include <map>
#include <string>

#include "ops/tensor/dtype.hpp"

namespace opgate {

using Macros = std::map<std::string, std::string>;

/// The unsigned dtype in which shaders access a format's bytes: the widest that divides a block.
DType word_dtype(const ElementFormat& format);

/// What glsl/blocks.glsl needs to read the tensor `name`. The format must have a scheme.
Macros block_reading_macros(const std::string& name, const ElementFormat& format);

/// What quantise.comp needs in addition, to write the tensor `y`.
Macros block_writing_macros(const ElementFormat& format);

}  // namespace opgate
