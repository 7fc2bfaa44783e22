#include "backends/interpreter/checks/inspector.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace opgate::interpreter {
namespace {

/// Each site of a module without lines costs a disassembly, so few callers are listed.
constexpr int kCallersShown = 3;

FindingKind kind_of(Cause cause) {
  if (cause == Cause::robust_read) return FindingKind::out_of_bounds;
  return cause <= Cause::dummy ? FindingKind::uninitialised : FindingKind::undefined;
}

/// The subject of a sentence that goes on "... reaches a branch".
std::string value_of(Cause cause, const std::string& variable) {
  const std::string name = variable.empty() ? "a variable" : "`" + variable + "`";
  switch (cause) {
    case Cause::unset_variable: return fmt::format("{} is read before it is set, and the value", name);
    case Cause::unset_shared:
      return fmt::format("{} in shared memory is read where no invocation has written it, and the value",
                         name);
    case Cause::unset_tensor:
      return fmt::format("{} is read where nothing has written it, and the value", name);
    case Cause::padding:
      return fmt::format(
          "{} is read in its padding (a gap between strides, an unused texel lane or the rest of "
          "its last word), and the value",
          name);
    case Cause::dummy: return "a binding is read although its tensor is absent, and the value";
    case Cause::robust_read:
      return fmt::format(
          R"({} is read out of bounds, which need not give zero without robustness 2 (in a manifest, "robust": "zero"), and the value)",
          name);
    case Cause::wide_shift: return "the undefined result of a shift by the operand's width or more";
    case Cause::zero_divisor: return "the undefined result of an integer division by zero";
    case Cause::quotient_overflow: return "the undefined result of dividing the lowest integer by -1";
    case Cause::negative_remainder: return "the undefined result of % with a negative operand";
    case Cause::wide_bit_field: return "the undefined result of a bit field that does not fit its operand";
    case Cause::integer_range:
      return "the undefined result of converting NaN or a float out of range to an integer";
    case Cause::texel_range:
      return "the undefined result of storing an integer that the image's format can't hold";
    case Cause::pow_domain:
      return "the undefined result of pow() with a negative base, or with base 0 and an exponent of at most "
             "0";
    case Cause::atan_domain: return "the undefined result of atan(0, 0)";
    case Cause::reversed_limits:
      return "the undefined result of clamp() or smoothstep() with its limits in the wrong order";
    case Cause::exponent_domain:
      return "the undefined result of frexp() of NaN or infinity, or of ldexp() with too large an exponent,";
    case Cause::inactive_lane:
      return "the undefined value of a lane that is inactive or outside the subgroup";
    case Cause::varying_lane:
      return "the undefined result of a broadcast whose lane differs within the subgroup";
    case Cause::wide_cluster: return "the undefined result of a cluster that is larger than the subgroup";
    case Cause::empty_ballot: break;
  }
  return "the undefined result of searching an empty ballot";
}

/// Equal for two sites on one line.
std::string line_key(const Spot& spot) {
  const Listing& listing = *spot.program->listing;
  const uint32_t offset = spot.program->sites[spot.site].offset;
  const auto line = listing.map.position_at(offset);
  return line ? fmt::format("{}:{}", line->file, line->line) : fmt::format("{}@{}", listing.path, offset);
}

void add_elements(std::vector<ReachedElements>& reached, size_t output,
                  const std::vector<int64_t>& elements) {
  if (reached.empty() || reached.back().output != output) reached.push_back({.output = output});
  std::vector<int64_t> all;
  std::ranges::set_union(reached.back().elements, elements, std::back_inserter(all));
  reached.back().elements = std::move(all);
}

}  // namespace

std::string invocation_of(const Spot& spot) {
  return fmt::format("invocation ({}) of workgroup ({})", fmt::join(spot.local, ", "),
                     fmt::join(spot.workgroup, ", "));
}

SourcePlace place_of(const Program& program, uint32_t site) {
  const Listing& listing = *program.listing;
  const uint32_t offset = program.sites[site].offset;
  if (const auto line = listing.map.line_at(offset))
    return {.file = line->file, .line = line->line, .source = line->text};
  return {.file = listing.path, .instruction = listing.map.disassemble(offset)};
}

Inspector::Inspector(std::string device) : device_(std::move(device)), origins_(1) {}

void Inspector::restart() {
  inspection_ = {};
  asked_.clear();
  known_.clear();
}

OriginId Inspector::intern(Origin origin, OriginId fallback) {
  auto key = std::tuple(origin.cause, origin.variable, origin.made.program, origin.made.site,
                        origin.stored.program, origin.stored.site);
  if (const auto found = origin_ids_.find(key); found != origin_ids_.end()) return found->second;
  if (origins_.size() > std::numeric_limits<OriginId>::max()) return fallback;
  origins_.push_back(std::move(origin));
  return origin_ids_[std::move(key)] = static_cast<OriginId>(origins_.size() - 1);
}

OriginId Inspector::unset(Cause cause, const std::string& variable) { return intern({cause, variable}, 0); }

OriginId Inspector::made(Cause cause, const std::string& variable, const Spot& spot) {
  return intern({cause, variable, spot}, 0);
}

OriginId Inspector::first_read(OriginId origin, const Spot& spot, const std::string& variable) {
  if (has_place(origin)) return origin;
  return intern({origins_[origin].cause, variable.empty() ? origins_[origin].variable : variable, spot},
                origin);
}

OriginId Inspector::stored(OriginId origin, const Spot& spot) {
  Origin copy = origins_[first_read(origin, spot)];
  copy.stored = spot;
  // With the table full, any origin that has been stored is better than losing the finding.
  const auto other = [&] {
    return std::ranges::find_if(origins_, [](const Origin& each) { return each.stored.program != nullptr; }) -
           origins_.begin();
  };
  return intern(std::move(copy),
                origins_.size() > std::numeric_limits<OriginId>::max() ? static_cast<OriginId>(other()) : 0);
}

bool Inspector::first_time(FindingKind kind, const Program* program, uint32_t site, uint32_t other) {
  return asked_.emplace(kind, program, site, other).second;
}

Finding Inspector::describe(FindingKind kind, std::string message, std::string variable,
                            std::span<const Step> steps) const {
  Finding finding{.kind = kind,
                  .message = std::move(message),
                  .variable = std::move(variable),
                  .invocation = invocation_of(steps[0].spot),
                  .device = device_};
  for (const Step& step : steps) {
    finding.places.push_back(place_of(*step.spot.program, step.spot.site));
    finding.places.back().note = step.note;
  }
  std::set<std::string> listed;
  for (const Step& step : steps) {
    Spot call = step.spot;
    for (int shown = 0; shown < kCallersShown && (call.site = call.program->sites[call.site].caller) != kNone;
         ++shown) {
      if (!listed.insert(line_key(call)).second) continue;
      finding.places.push_back(place_of(*call.program, call.site));
      finding.places.back().note = "called from here";
    }
  }
  return finding;
}

void Inspector::report(FindingKind kind, std::string message, std::string variable,
                       std::span<const Step> steps, bool mild) {
  std::set<std::string> lines;
  for (const Step& step : steps) lines.insert(line_key(step.spot));
  const std::string key = fmt::format("{} {} {}", static_cast<int>(kind), variable, fmt::join(lines, " "));
  const auto [known, added] = known_.try_emplace(key, Known{inspection_.findings.size(), mild});
  if (added) inspection_.findings.emplace_back();
  if (!added && (mild || !known->second.mild)) return;
  known->second.mild = mild;
  inspection_.findings[known->second.index] = {
      describe(kind, std::move(message), std::move(variable), steps)};
  inspection_.findings[known->second.index].finding.same_value = mild;
}

std::pair<TracedFinding*, bool> Inspector::report_origin(const Origin& origin, const Spot& arrival,
                                                         const std::string& what) {
  const Spot& made = origin.made.program != nullptr ? origin.made : arrival;
  // One variable that lacks its first value is one bug, wherever it is read.
  const bool by_name = origin.cause <= Cause::unset_shared && !origin.variable.empty();
  const std::string key = fmt::format("value {} {} {}", static_cast<int>(origin.cause), origin.variable,
                                      by_name ? made.program->listing->path : line_key(made));
  const auto [known, added] = known_.try_emplace(key, Known{inspection_.findings.size()});
  if (added) {
    const bool read = origin.cause <= Cause::robust_read;
    const std::array<Step, 2> steps{
        {{made, fmt::format("{} here by {}", read ? "read" : "computed", invocation_of(made))},
         {arrival, fmt::format("it reaches {} here", what)}}};
    inspection_.findings.push_back({describe(
        kind_of(origin.cause), fmt::format("{} reaches {}", value_of(origin.cause, origin.variable), what),
        origin.variable, steps)});
  }
  return {&inspection_.findings[known->second.index], added};
}

void Inspector::report_use(OriginId origin, const Spot& spot, std::string_view what) {
  if (!first_time(FindingKind::uninitialised, spot.program, spot.site, origin)) return;
  report_origin(origins_[origin], spot, std::string(what)).first->reached.clear();
}

void Inspector::check_output(size_t output, const Memory& memory, size_t block_bytes, int64_t block_elements,
                             std::span<const int64_t> addresses) {
  const std::span<const std::byte> undefined = memory.undefined().first(memory.size());
  if (!memory.has_stored_undefined()) return;
  std::map<OriginId, std::vector<int64_t>> elements;
  const size_t count = addresses.empty() ? memory.size() / block_bytes : addresses.size();
  for (size_t block = 0; block < count; ++block) {
    const size_t first = (addresses.empty() ? block : addresses[block]) * block_bytes;
    for (size_t byte = first; byte < first + block_bytes; ++byte) {
      // An element that nothing stored to has no place to report. The harness finds it by its poison.
      if (undefined[byte] == std::byte{0} || origins_[memory.origin(byte)].stored.program == nullptr)
        continue;
      for (int64_t i = 0; i < block_elements; ++i)
        elements[memory.origin(byte)].push_back(static_cast<int64_t>(block) * block_elements + i);
      break;
    }
  }
  for (const auto& [id, list] : elements) {
    const auto [finding, added] =
        report_origin(origins_[id], origins_[id].stored, fmt::format("the output `{}`", memory.name()));
    if (added || !finding->reached.empty()) add_elements(finding->reached, output, list);
  }
}

}  // namespace opgate::interpreter
