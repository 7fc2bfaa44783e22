#include "harness/gate/journal.hpp"

#include <xxhash.h>

#include <utility>

#include "support/text/tell.hpp"

namespace opgate {

namespace fs = std::filesystem;

// The first line is the hash of the files that the run reads. The line break is written before
// each result, not after it. So if a kill truncates a line, the next result still starts on a new line.

Journal::Journal(const std::string& folder, std::string_view key, std::string contents)
    : path_(fs::path(folder) / fmt::format(".journal-{:016x}", XXH3_64bits(key.data(), key.size()))),
      contents_(std::move(contents)) {}

std::vector<Result> Journal::recover() {
  std::ifstream old(path_);
  if (std::string first; !std::getline(old, first) || first != contents_) return {};
  std::vector<Result> results;
  for (std::string line; std::getline(old, line);) {
    try {
      results.push_back(read_result(JsonReader::parse(line, path_)));
    } catch (const Error&) {
      continue;  // Its case will be run again.
    }
  }
  file_.open(path_, std::ios::app);
  return results;
}

void Journal::create_file() {
  std::error_code ignored;
  made_folder_ = fs::create_directories(path_.parent_path(), ignored);
  fs::remove(path_, ignored);  // A concurrent run keeps writing to the file that it has open.
  file_.open(path_);
  file_ << contents_;
}

void Journal::add(const Result& result) {
  if (given_up_) return;
  if (!file_.is_open()) create_file();
  file_ << '\n' << dump_json(to_json(result)) << std::flush;
  given_up_ = !file_;
  if (given_up_)
    tell(fmt::format("warning: {}: cannot write the journal, which --resume needs", path_.string()));
}

void Journal::discard() {
  std::error_code ignored;
  fs::remove(path_, ignored);
  if (made_folder_) fs::remove(path_.parent_path(), ignored);
}

}  // namespace opgate
