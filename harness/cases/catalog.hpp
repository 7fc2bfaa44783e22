#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "harness/cases/case.hpp"
#include "support/json/json.hpp"
#include "support/json/reader.hpp"

namespace opgate {

/// The most cases that all the files of one run may hold, selected or not.
inline constexpr size_t kMaxCases = 2'000'000;

/// Which cases a command runs. An empty list sets no condition.
struct Selection {
  std::vector<std::string> filters;        ///< The id must match one of these globs,
  std::vector<std::string> excludes;       ///< and none of these.
  std::vector<std::string> tags;           ///< The case must have one of these tags,
  std::vector<std::string> excluded_tags;  ///< and none of these.

  bool selects_id(const std::string& id) const;
  bool selects_tags(const std::vector<std::string>& given) const;
};

/// Matches a shell glob, in which `*` also matches `/`. An id always matches itself, whatever characters it
/// holds.
bool glob_matches(const std::string& glob, const std::string& id);

/// The tag of a graph case in which a manifest's kernel runs single nodes.
inline constexpr std::string_view kModelTag = "model";

/// A case as it is written in its file, including its sweep.
struct Definition;

/// One point of a case's sweep. It is cheap to keep, because the case has not been checked or built yet.
struct Entry {
  std::string id;
  std::vector<std::string> tags;
  std::vector<std::string> ops;  ///< As the file spells them: one, or one for each node of a graph.
  std::shared_ptr<const Definition> definition;
  size_t point = 0;

  /// `FILE: POINTER`
  std::string origin() const;
  const std::string& file() const;

  /// Checks everything that can be checked before a run. Throws Error with the position in the file and the
  /// broken rule. Only the sizes of data files are read, so the case has its whole graph but may lack data
  /// and goldens.
  Case check() const;
  /// The case, ready to run. Throws Error.
  Case load() const;

  /// All that another process needs to load the case: its id, origin, folder and JSON.
  Json to_job() const;
};

/// The case that `Entry::to_job` or `case_job` described, ready to run. Throws Error.
Case load_job(const Json& job);

/// The job for a case that does not come from a file.
Json case_job(const Case& the_case);

/// The entry for a case that does not come from a file. Its `file()` is empty.
Entry generated_entry(const Case& the_case, std::vector<std::string> tags);
/// The same, from the JSON that `to_json` gave for the case. Throws Error if the case is not valid.
Entry generated_entry(const JsonReader& json, std::vector<std::string> tags);

struct Catalog {
  std::vector<Entry> entries;  ///< The selected cases, in the order of the paths, then of file names.
  size_t found = 0;            ///< The number of all cases, selected or not.
};

/// Reads case files, and folders searched recursively for them. A search leaves out `skipped_folder` and
/// the JSON files of other kinds. Throws Error for a file that can't be parsed, and for two cases with one
/// id.
Catalog find_cases(const std::vector<std::string>& paths, const Selection& selection = {},
                   const std::string& skipped_folder = {});

}  // namespace opgate
