#include "harness/select/generate.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "harness/manifest/read_pass.hpp"
#include "harness/select/steer.hpp"

namespace opgate {
namespace {

/// No more cases are generated once they need this much work: a few tens of seconds on a software driver.
constexpr double kGeneratedWork = 0x1p26;
constexpr int kMostFailedSearches = 3;

/// A size that an op's examples seldom have, and at which kernels go wrong.
struct EdgeSize {
  int64_t size = 0;
  size_t searches = 8;  ///< Each search tries another dim first.
  bool slow = false;
};

constexpr std::array<EdgeSize, 6> kEdgeSizes{{
    {96},  // This and the next are whole subgroups, but no power of two.
    {192},
    {513},           // Past a grid that is folded at 512.
    {65541},         // Past a 16-bit index, and past the grid that every device allows.
    {2'100'224, 2},  // Whole blocks, past the first step of a loop with a grid of a few thousand workgroups.
    {65535 * 256 + 259, 2, true},  // Past the largest grid of 256 invocations.
}};

/// Exact fills come first, since they are never weak, however long a sum is.
Fill generated_fill(const Op& op, size_t number) {
  using Kind = Fill::Kind;
  constexpr std::array kKinds{Kind::exact, Kind::uniform, Kind::edges, Kind::exact, Kind::normal, Kind::wide};
  const Kind kind = kKinds[number % kKinds.size()];
  return {.kind = kind == Kind::exact && !op.exact_fill && number % 2 == 0 ? Kind::uniform : kind};
}

std::string generated_id(const Op& op, const Case& the_case) {
  const Graph& graph = the_case.graph;
  const TensorDesc& first =
      graph.value((graph.inputs().empty() ? graph.outputs() : graph.inputs()).front()).desc;
  const std::string shape = first.shape.empty() ? "scalar" : fmt::to_string(fmt::join(first.shape, "x"));
  const uint64_t hash = Random(0).fork(dump_json(to_json(the_case))).at(0) >> 32;
  return fmt::format("{}/{}/{}_{}_{:08x}", kGeneratedTag, op.name, first.format().name, shape, hash);
}

/// The manifest, with a `when` that also requires the condition.
manifest::Manifest requiring(manifest::Manifest kernel, const std::string& condition) {
  if (condition.empty()) return kernel;
  const std::string both = fmt::format("({}) && ({})", kernel.when ? kernel.when->text() : "true", condition);
  kernel.when = manifest::read_expression(JsonReader(both, kernel.path), kernel);
  return kernel;
}

}  // namespace

bool outgrows_grid(const Entry& entry, const Plan& plan) {
  int64_t longest = 0;
  for (const Dispatch& dispatch : plan.dispatches)
    longest = std::max(longest, std::ranges::max(dispatch.live.workgroups));
  if (longest <= kGuaranteedWorkgroups) return false;
  const Case the_case = entry.check();
  return std::ranges::any_of(the_case.graph.values(),
                             [&](const Value& value) { return value.desc.numel() >= longest; });
}

std::vector<Case> generate_cases(const Candidate& kernel, const Op& op, const GenerateOptions& options) {
  std::vector<Case> cases;
  if (kernel.user() == nullptr || !op.generate) return cases;
  const manifest::Manifest target = requiring(
      *kernel.user(), options.pass != nullptr && options.pass->when ? options.pass->when->text() : "");
  double work = 0;
  int failed = 0;
  const auto keep = [&](Case found) {
    found.id = generated_id(op, found);
    if (std::ranges::count(cases, found.id, &Case::id) > 0) return;
    work += work_of(found.graph.nodes().front().call);
    cases.push_back(std::move(found));
  };
  // A strict `when` leads many searches to the same case, so there may be more searches than cases.
  for (size_t number = 0; cases.size() < options.count && number < 2 * options.count && work < kGeneratedWork;
       ++number) {
    Random random = Random(0).fork(op.name).fork(number);
    // Half of the cases aim at a smaller size.
    std::optional<Case> found = steer_case(target, op, random,
                                           {.elements = options.elements / (number % 2 == 0 ? 1 : 8) + 1,
                                            .growth_steps = static_cast<int>(number % 3),
                                            .varies_layouts = number % 4 >= 2,
                                            .fill = generated_fill(op, number),
                                            .device = options.device});
    if (!found) {
      if (++failed >= kMostFailedSearches + std::ssize(cases)) break;
      continue;
    }
    keep(*std::move(found));
  }
  if (!options.edge_sizes || (failed > 0 && cases.empty())) return cases;
  for (const auto& [size, searches, slow] : kEdgeSizes) {
    for (size_t number = 0; number < searches && work < kGeneratedWork && (!slow || options.slow); ++number) {
      Random random = Random(2).fork(op.name).fork(size).fork(number);
      const SteerOptions steering{.elements = std::max<int64_t>((1 << 15) / size, 4),
                                  .one_size = size,
                                  .first_dim = number,
                                  .like = options.like,
                                  .fill = generated_fill(op, (number + 1) % 2),
                                  .device = options.device};
      if (std::optional<Case> found = steer_case(target, op, random, steering)) keep(*std::move(found));
    }
  }
  return cases;
}

std::optional<Case> generate_wished_case(const Candidate& kernel, const Op& op, const CaseWish& wish,
                                         size_t number) {
  if (kernel.user() == nullptr || !op.generate) return std::nullopt;
  Random random = Random(1).fork(op.name).fork(number);
  try {
    std::optional<Case> found = steer_case(requiring(*kernel.user(), wish.condition), op, random,
                                           {.elements = int64_t{1} << random.between(8, 14),
                                            .varies_layouts = random.chance(0.5),
                                            .fill = wish.fill.value_or(generated_fill(op, number))});
    if (!found) return std::nullopt;
    found->id = generated_id(op, *found);
    const Entry entry = generated_entry(*found, {});
    const Candidate::Fit fit = kernel.fit(entry, 0);
    if (fit.objections.empty() && !(fit.plan && outgrows_grid(entry, *fit.plan))) return found;
  } catch (const Error&) {
    return std::nullopt;  // The wish does not suit the op, as a value that its dtype can't hold.
  }
  return std::nullopt;
}

}  // namespace opgate
