#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/include/opgate/plugin.h"
#include "ops/tensor/layout.hpp"

namespace opgate::plugin {

/// The formats that a plugin takes besides DLPack's dtypes.
class DeclaredFormats {
 public:
  DeclaredFormats() = default;
  /// Gives opgate the decoders that it lacks, and never replaces one of its own. Throws Error if a format is
  /// incomplete, or has other sizes than opgate's format of that name.
  explicit DeclaredFormats(std::span<const OpgateFormat> formats);

  /// Null for a plain dtype. Throws Unsupported if the plugin does not take the tensor's format, and Error if
  /// the values would come from a decoder that fails its checks.
  const OpgateFormat* find(const TensorDesc& desc) const;

  /// For the report: which decoders nothing independent has confirmed.
  std::vector<std::string> notes() const;

 private:
  struct Declared {
    const OpgateFormat* format = nullptr;
    bool decoded_by_plugin = false;
    mutable bool checked = false;  ///< The checks take some milliseconds, so they wait for the first use.
  };

  std::map<std::string, Declared> by_name_;  ///< In lower case.
};

}  // namespace opgate::plugin
