#include "harness/verify/shrink/shrink.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "harness/verify/inputs.hpp"
#include "harness/verify/shrink/draft.hpp"
#include "support/error.hpp"

namespace opgate {
namespace {

/// A case with more input elements than this keeps its fills.
constexpr int64_t kMostHeld = 1 << 16;

class Shrinker {
 public:
  Shrinker(Case failing, const Result& failure, const Verdict& verdict,
           std::chrono::steady_clock::time_point deadline)
      : best_(std::move(failing)), failure_(failure), verdict_(verdict), deadline_(deadline) {
    is_new(best_);
  }

  Case run() && {
    // Goldens, and blocks that opgate cannot encode, are valid only for the original inputs. A case that
    // needs them can't be shrunk.
    Case bare = best_;
    std::ranges::fill(bare.goldens, std::nullopt);
    const bool tied = (best_.goldens != bare.goldens && !adopt(bare)) ||
                      std::ranges::any_of(best_.graph.values(),
                                          [](const Value& value) { return value.desc.format().is_opaque(); });
    if (tied) return std::move(best_);

    // Shrink with the fills first: they are drawn again at each shape, so an exact fill stays exact. Then
    // store the values as data, which can be cut down to the one value that matters.
    reduce();
    hold_data();
    reduce();
    for (const shrinking::Edit& edit : shrinking::value_edits(best_)) attempt(edit);
    reduce();
    return std::move(best_);
  }

 private:
  void reduce() {
    const auto one_of = [&](const std::vector<shrinking::Edit>& edits) {
      return std::ranges::any_of(edits, [&](const shrinking::Edit& edit) { return attempt(edit); });
    };
    while (one_of(shrinking::shape_edits(best_)) || one_of(shrinking::structure_edits(best_))) {
    }
  }

  bool attempt(const shrinking::Edit& edit) {
    if (std::chrono::steady_clock::now() > deadline_) return false;
    shrinking::Draft draft(best_);
    try {
      edit(draft);
      return adopt(draft.build());
    } catch (const Error&) {
      return false;
    }
  }

  /// Replaces the fills with the data of the first set of drawn inputs that fails.
  void hold_data() {
    int64_t elements = 0;
    for (const ValueId id : best_.graph.inputs()) elements += best_.graph.value(id).desc.numel();
    if (elements > kMostHeld || !best_.resizes.empty() || best_.runs > 1) return;
    // The failure may come from one of the fills that a weak case gets besides its own.
    std::vector<Draw> draws;
    for (const Substitute substitute : {Substitute::none, Substitute::exact}) {
      for (const ExactKind kind : kExactKinds) draws.push_back({.exact = kind, .substitute = substitute});
    }
    for (const Substitute substitute : {Substitute::sparse, Substitute::edges})
      draws.push_back({.substitute = substitute});
    for (const Draw& draw : draws) {
      std::optional<std::vector<Tensor>> inputs = draw_stored_inputs(best_, best_.graph, draw);
      if (!inputs) continue;
      Case held = best_;
      for (size_t index = 0; index < inputs->size(); ++index)
        held.sources[index].data = std::move((*inputs)[index]);
      if (adopt(std::move(held))) return;
    }
  }

  bool is_new(const Case& candidate) {
    return tried_.insert(std::hash<std::string>()(dump_json(to_json(candidate)))).second;
  }

  bool adopt(Case candidate) {
    if (!is_new(candidate)) return false;
    const Result result = verdict_(candidate);
    const bool same_kind =
        !failure_.diagnosis || (result.diagnosis && result.diagnosis->kind == failure_.diagnosis->kind);
    if (result.status != failure_.status || !same_kind) return false;
    best_ = std::move(candidate);
    return true;
  }

  Case best_;
  const Result& failure_;
  const Verdict& verdict_;
  std::chrono::steady_clock::time_point deadline_;
  std::unordered_set<size_t> tried_;
};

}  // namespace

Case shrink(Case failing, const Result& failure, const Verdict& verdict,
            std::chrono::steady_clock::time_point deadline) {
  return Shrinker(std::move(failing), failure, verdict, deadline).run();
}

}  // namespace opgate
