// Results files, and the other reports, on disk.
#include <algorithm>
#include <array>
#include <exception>
#include <filesystem>
#include <fstream>
#include <set>

#include "reports/results/results.hpp"
#include "support/files/files.hpp"

namespace opgate {
namespace {

/// The largest run has 2 million cases. This allows 8 KiB for each.
constexpr size_t kMaxResultsBytes = size_t{16} << 30;

/// The results are converted one at a time, because a JSON tree of them all takes several times the memory.
Results read_results_file(const std::string& file) {
  std::vector<Result> list;
  std::exception_ptr bad_result;
  const auto take = [&](Json element, const std::string& pointer) {
    try {
      if (!bad_result) list.push_back(read_result({std::move(element), file, pointer}));
    } catch (const Error&) {
      bad_result = std::current_exception();
    }
  };
  Json frame = parse_long_json(read_file(file, is_report_file(file) ? kMaxResultsBytes : kMaxJsonBytes), file,
                               {{"/results", "/opgate/results"}, take});
  // A file of another kind or version is refused as that, and not for the first result that it spells
  // differently.
  Results results = read_results({std::move(frame), file});
  if (bad_result) std::rethrow_exception(bad_result);
  results.results = std::move(list);
  return results;
}

}  // namespace

StoredResults open_results(const std::string& file) {
  StoredResults stored{file, read_results_file(file)};
  std::set<std::string_view> ids;
  for (const Result& result : stored.results.results) {
    if (!ids.insert(result.id).second) fail("{}: the case {} appears twice", file, dump_json(result.id));
  }
  Context& context = stored.results.context;
  if (context.shards == 1 && std::ssize(ids) < context.selected - context.left_out) context.complete = false;
  return stored;
}

bool is_report_file(const std::string& path) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::string head(size_t{1} << 16, '\0');
  head.resize(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount());
  // The first is in the JSON of every command but `accuracy`, and in the HTML and SARIF reports.
  constexpr std::array kMarks{"\"opgate_version\":", "\"opgate.results\"", "\"opgate.accuracy\"",
                              "<testsuites name=\"opgate on"};
  return head.starts_with("## opgate: ") || head.starts_with("TN:opgate\n") ||
         std::ranges::any_of(kMarks, [&](const char* mark) { return head.find(mark) != std::string::npos; });
}

}  // namespace opgate
