#pragma once

#include "harness/import/gguf/gguf_file.hpp"
#include "harness/import/importer.hpp"

namespace opgate {

/// Gives cases for each distinct shape and format of a model's weights. If the file is one part of a split
/// model, the other parts are read too.
Imported import_gguf(const MappedFile& file, const ImportRequest& request);

namespace gguf {

/// One file of a model.
struct Part {
  std::string file;  ///< As a case names it.
  Header header;
};

/// The cases and the report for a model's parts. The first part has the model's keys.
Imported cases_of(const std::string& name, const std::vector<Part>& parts);

}  // namespace gguf
}  // namespace opgate
