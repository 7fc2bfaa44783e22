#include "backends/capture/layer/recording.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string_view>

#include "support/os/guest.hpp"

namespace opgate::capture {
namespace {

constexpr size_t kCountDigits = 16;
/// Command buffers that are recorded but not submitted yet may hold this many times the wanted dispatches.
constexpr int64_t kHeldForEachWanted = 16;

void read_setting(const char* variable, int64_t& value) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return;
  const char* end = text + std::strlen(text);
  int64_t number = 0;
  if (std::from_chars(text, end, number).ptr == end && number > 0 && number <= kLargestSetting) {
    value = number;
  } else {
    std::fprintf(stderr, "opgate: %s must be a whole number from 1 to %s, not \"%s\"; using %s\n", variable,
                 std::to_string(kLargestSetting).c_str(), text, std::to_string(value).c_str());
  }
}

Settings read_settings() {
  Settings read;
  if (const char* folder = std::getenv(kFolderVariable); folder != nullptr && *folder != '\0')
    read.folder = folder;
  std::error_code error;
  // The program may change its working folder later.
  if (const auto absolute = std::filesystem::absolute(read.folder, error); !error)
    read.folder = absolute.string();
  const char* shaders = std::getenv(kShadersVariable);
  for (std::string_view rest = shaders == nullptr ? "" : shaders; !rest.empty();) {
    const std::string_view glob = rest.substr(0, rest.find('\n'));
    if (!glob.empty()) read.shaders.emplace_back(glob);
    rest.remove_prefix(std::min(glob.size() + 1, rest.size()));
  }
  read_setting(kDispatchesVariable, read.dispatches);
  read_setting(kShapesVariable, read.shapes);
  read_setting(kMegabytesVariable, read.megabytes);
  return read;
}

void report_failed_write(const std::string& path) {
  std::fprintf(stderr, "opgate: cannot write %s: %s. The recording stops, and the program goes on\n",
               path.c_str(), std::strerror(errno));
}

void write_count(char* line, uint64_t count) {
  for (size_t digit = kCountDigits; count > 0 && digit > 0; count /= 10)
    line[--digit] = static_cast<char>('0' + count % 10);
}

}  // namespace

// Neither object is ever destroyed, since a program may use Vulkan in its own static destructors.
const Settings& settings() {
  static const auto* const kSettings = new Settings(read_settings());
  return *kSettings;
}

Budget& Budget::of_process() {
  static auto* const kBudget = new Budget;
  return *kBudget;
}

void Tally::open() {
  std::string text(kTallyFirstLine);
  const auto add_line = [&](size_t index, std::string_view kind, std::string_view words) {
    line_starts_[index] = text.size();
    text.append(kCountDigits, '0').append(" ").append(kind).append(" ").append(words).append("\n");
  };
  add_line(0, kSubmittedClass, "dispatches");
  for (size_t i = 0; i < kSkipTexts.size(); ++i)
    add_line(i + 1, i < static_cast<size_t>(Skip::descriptor_buffers) ? kBudgetClass : kFailedClass,
             kSkipTexts[i]);

  std::error_code ignored;
  std::filesystem::create_directories(settings().folder, ignored);
  // An earlier device or process may have had the same process id.
  for (int attempt = 1; text_ == nullptr && (attempt == 1 || errno == EEXIST); ++attempt) {
    stem_ = settings().folder + '/' + std::to_string(os::guest::process_id()) + '-' + std::to_string(attempt);
    text_ = os::guest::map_new_file(stem_ + std::string(kTallyExtension), text.size());
  }
  if (text_ == nullptr) {
    report_failed_write(stem_ + std::string(kTallyExtension));
    return;
  }
  std::ranges::copy(text, text_);
}

void Tally::add(const DispatchCounts& counts) {
  if (text_ == nullptr || counts.all == 0) return;
  counts_.add(counts);
  write_count(text_ + line_starts_[0], counts_.all);
  for (size_t i = 0; i < counts.skipped.size(); ++i) {
    if (counts.skipped[i] != 0) write_count(text_ + line_starts_[i + 1], counts_.skipped[i]);
  }
}

void Tally::skip(Skip reason) {
  const auto index = static_cast<size_t>(reason);
  write_count(text_ + line_starts_[index + 1], ++counts_.skipped[index]);
}

void Tally::save(const SavedDispatch& dispatch) {
  const std::string path = stem_ + '-' + std::to_string(dispatch.number) + std::string(kSavedExtension);
  if (!failed_ && os::guest::write_whole_file(path, SavedBytes(dispatch).pieces())) return;
  if (!failed_) report_failed_write(path);
  failed_ = true;
  Budget::of_process().stop();
  skip(Skip::cannot_write);
}

uint64_t Budget::bytes_for_one_dispatch() { return static_cast<uint64_t>(settings().megabytes) << 18; }

std::optional<Skip> Budget::refusal(const Claim& claim, int64_t earlier) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return Skip::cannot_write;
  const auto& shapes = pipelines_[claim.pipeline].shapes;
  const auto shape = shapes.find(claim.shape);
  if (shape == shapes.end()) {
    if (std::ssize(shapes) >= settings().shapes) return Skip::enough_shapes;
  } else if (shape->second.taken + earlier >= settings().dispatches ||
             shape->second.held >= settings().dispatches * kHeldForEachWanted) {
    return Skip::enough_of_shape;
  }
  return std::nullopt;
}

std::optional<Skip> Budget::lack_of_room(const Claim& claim, uint64_t used) {
  // Half of the bytes are kept for pipelines that have not been recorded yet.
  const uint64_t limit = bytes_for_one_dispatch() * (pipelines_[claim.pipeline].taken ? 2 : 4);
  if (claim.bytes > bytes_for_one_dispatch()) return Skip::too_large;
  if (used + claim.bytes > limit) return Skip::out_of_megabytes;
  return std::nullopt;
}

void Budget::hold(const Claim& claim) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<Skip> reason = lack_of_room(claim, std::max(held_bytes_, taken_bytes_)))
    throw Skipped{*reason};
  held_bytes_ += claim.bytes;
  ++pipelines_[claim.pipeline].shapes[claim.shape].held;
}

void Budget::release(const Claim& claim) {
  const std::scoped_lock lock(mutex_);
  held_bytes_ -= claim.bytes;
  auto& shapes = pipelines_[claim.pipeline].shapes;
  Shape& shape = shapes[claim.shape];
  if (--shape.held == 0 && shape.taken == 0) shapes.erase(claim.shape);
}

std::optional<Skip> Budget::take(const Claim& claim, uint64_t& number) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return Skip::cannot_write;
  PipelineUse& pipeline = pipelines_[claim.pipeline];
  Shape& shape = pipeline.shapes[claim.shape];
  if (shape.taken >= settings().dispatches) return Skip::enough_of_shape;
  if (const std::optional<Skip> reason = lack_of_room(claim, taken_bytes_)) return reason;
  taken_bytes_ += claim.bytes;
  ++shape.taken;
  pipeline.taken = true;
  number = ++taken_;
  return std::nullopt;
}

void Budget::give_back(const Claim& claim) {
  const std::scoped_lock lock(mutex_);
  --pipelines_[claim.pipeline].shapes[claim.shape].taken;
}

void Budget::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
}

}  // namespace opgate::capture
