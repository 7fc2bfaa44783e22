#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/json/json.hpp"
#include "support/os/mapped_file.hpp"

namespace opgate {

/// The arguments of `opgate import`.
struct ImportRequest {
  std::string model;
  std::string out;
  std::vector<std::string> inputs;   ///< .npy files, in the order of the model's inputs.
  std::vector<std::string> goldens;  ///< .npy files, in the order of its outputs.
  std::vector<std::string> data;     ///< Files that hold weights which the model's own file lacks.
  std::string method;                ///< The method that the inputs and goldens belong to.
  bool require_delegated = false;
};

/// A file to write in the output folder. Its name never holds text from inside the model.
struct CaseFile {
  std::string name;
  Json::Array cases;
};

/// One of the user's files, which the cases expect to find in the output folder under `name`.
struct CopiedFile {
  std::string name;
  std::string source;
};

struct Imported {
  std::vector<CaseFile> files;
  std::vector<CopiedFile> copies;
  std::string report;  ///< Whole lines, for standard output.
  /// What has no case, each with its place. The files are still written, and the exit status is 2.
  std::vector<std::string> unsupported;
  std::string refusal;  ///< Why the model does not meet the request's demand. The exit status is 1.
};

/// Reads a model of any known format, which it recognises by the file's content. It writes nothing. Throws
/// Error.
Imported import_model(const ImportRequest& request);

/// The text, reduced to the characters and the length that are safe in a case's id.
std::string safe_name(std::string_view text);

/// The safe name of the model's file, with no extension.
std::string model_name(const ImportRequest& request);

/// The "file" by which a case in the folder `out` finds `file`. It is relative if the file lies below the
/// folder's parent, so that the two can be moved together, and otherwise absolute.
std::string path_from(const std::string& out, const std::string& file);

/// Text from a model, made fit for one line of a terminal: it is valid UTF-8, has no control characters, and
/// is cut if it is very long.
std::string printable_name(std::string_view text);

}  // namespace opgate
