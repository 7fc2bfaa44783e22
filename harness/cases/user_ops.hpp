#pragma once

#include <filesystem>
#include <string>

#include "ops/graph/graph.hpp"
#include "support/json/reader.hpp"

// Ops that users define in files: see docs/own-ops.md. Once an op is defined, `find_op` knows its name. It is
// not an error to define an op again in the same way.
namespace opgate::cases {

/// Defines the ops of the key "ops", if the object has one. It lists definitions, and files of them whose
/// paths are relative to `folder`. Throws Error with the position in the file.
void define_ops(const JsonReader& object, const std::filesystem::path& folder);

/// Defines the ops of a file. Throws Error.
void define_ops_in_file(const std::string& path);

/// The value of an "ops" key that defines every op that a user has defined so far, and needs no file.
Json::Array user_op_definitions();
/// The same, for only the ops that a graph needs.
Json::Array user_op_definitions(const Graph& graph);

/// The file in which this user's op was first defined.
std::string user_op_file(const Op& op);

}  // namespace opgate::cases
