#include "reports/results/merge.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

namespace opgate {
namespace {

template <class T>
void check_agree(const std::vector<StoredResults>& files, T Context::* field, std::string_view what) {
  const StoredResults& first = files.front();
  for (const StoredResults& other : files) {
    if (other.results.context.*field == first.results.context.*field) continue;
    fail("{} and {} can't be merged: they differ in {}, {} and {}", first.file, other.file, what,
         dump_json(first.results.context.*field), dump_json(other.results.context.*field));
  }
}

/// Returns a message if two files have the same case, and otherwise an empty string.
std::string shared_case(const std::vector<StoredResults>& files) {
  std::map<std::string_view, const std::string*> homes;
  for (const StoredResults& stored : files) {
    for (const Result& result : stored.results.results) {
      const auto [home, is_new] = homes.emplace(result.id, &stored.file);
      if (!is_new)
        return fmt::format("{} and {} both hold the case {}", *home->second, stored.file,
                           dump_json(result.id));
    }
  }
  return "";
}

/// Returns a message if a shard is missing or incomplete. The shards must be sorted, with no repeats.
std::string gap_in_shards(const std::vector<StoredResults>& shards) {
  const int64_t count = shards.front().results.context.shards;
  for (int64_t i = 0; i < count; ++i) {
    if (i == std::ssize(shards) || shards[i].results.context.shard != i + 1) {
      return fmt::format("shard {}/{} is missing", i + 1, count);
    }
    if (!shards[i].results.context.complete) {
      return fmt::format("{}: shard {}/{} is incomplete", shards[i].file, i + 1, count);
    }
  }
  return "";
}

Results joined(std::vector<StoredResults> parts) {
  check_agree(parts, &Context::seed, "their seeds");
  Results whole{.context = parts.front().results.context};
  std::set<std::string> devices{whole.context.device};
  for (StoredResults& part : parts) {
    const Context& context = part.results.context;
    if (devices.insert(context.device).second) whole.context.device += " + " + context.device;
    whole.context.complete = whole.context.complete && context.complete;
    whole.context.seconds = std::max(whole.context.seconds, context.seconds);
    std::move(part.results.results.begin(), part.results.results.end(), std::back_inserter(whole.results));
  }
  whole.context.shard = whole.context.shards = 1;
  return whole;
}

Results joined_shards(std::vector<StoredResults> shards, bool partial) {
  check_agree(shards, &Context::selected, "how many cases were selected");
  const auto index = [](const StoredResults& shard) { return shard.results.context.shard; };
  std::ranges::stable_sort(shards, {}, index);
  if (const auto twice = std::ranges::adjacent_find(shards, {}, index); twice != shards.end()) {
    fail("shard {}/{} is repeated, in {} and {}", index(*twice), twice->results.context.shards, twice->file,
         std::next(twice)->file);
  }
  if (const std::string overlap = shared_case(shards); !overlap.empty()) fail("{}", overlap);

  std::string gap = gap_in_shards(shards);
  Results whole = joined(std::move(shards));
  if (gap.empty() && std::ssize(whole.results) < whole.context.selected) {
    gap = fmt::format("the shards hold {} of the {} selected cases", whole.results.size(),
                      whole.context.selected);
  }
  if (!gap.empty() && !partial)
    fail("{}; use --partial to report the other shards as an incomplete run", gap);
  whole.context.complete = gap.empty();
  return whole;
}

}  // namespace

StoredResults open_results(const std::string& file) {
  StoredResults stored{file, read_results(JsonReader::open(file))};
  std::set<std::string_view> ids;
  for (const Result& result : stored.results.results) {
    if (!ids.insert(result.id).second) fail("{}: the case {} appears twice", file, dump_json(result.id));
  }
  return stored;
}

std::vector<Results> merge_results(std::vector<StoredResults> files, bool partial) {
  check_agree(files, &Context::command, "the commands that made them");
  check_agree(files, &Context::shards, "their numbers of shards");
  std::vector<Results> runs;
  if (files.front().results.context.shards > 1) {
    runs.push_back(joined_shards(std::move(files), partial));
    return runs;
  }
  check_agree(files, &Context::device, "their devices");
  if (shared_case(files).empty()) {
    runs.push_back(joined(std::move(files)));
    runs[0].context.selected = std::max(runs[0].context.selected, std::ssize(runs[0].results));
    return runs;
  }
  for (StoredResults& stored : files) runs.push_back(std::move(stored.results));
  std::ranges::stable_sort(runs, {}, [](const Results& run) { return run.context.date; });
  return runs;
}

}  // namespace opgate
