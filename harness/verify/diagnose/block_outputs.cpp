// A hypothesis about how a kernel writes an output in a block format. It compares the wrong blocks with right
// ones.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <set>

#include "harness/verify/diagnose/block_mistakes.hpp"
#include "harness/verify/diagnose/hypotheses.hpp"

namespace opgate::diagnosis {
namespace {

class WrongBlocks {
 public:
  explicit WrongBlocks(const Failure& failure)
      : failure_(failure), scheme_(*failure.call().out(failure.output).format().scheme) {
    for (const int64_t index : failure.wrong) blocks_.insert(index / scheme_.elements);
    for (const int64_t at : blocks_) {
      pairs_.push_back({unpack_block(scheme_, &failure.got().blocks()[at * scheme_.bytes]),
                        unpack_block(scheme_, &failure.wanted().blocks()[at * scheme_.bytes])});
    }
  }

  std::string known_mistake() const {
    const Expected& wanted = failure_.wanted();
    for (const BlockMistake& mistake : mistakes_of(scheme_)) {
      if (mistake.change || scheme_.rule == ScaleRule::search) continue;
      const Tensor meant = mistake.decoded(failure_.got());
      const auto passes = [&](int64_t index) {
        return is_float(wanted.dtype()) ? wanted.admits(index, meant.real(index))
                                        : wanted.admits_integer(index, meant.integer(index));
      };
      // An op that also copies blocks has right ones, so only the wrong blocks count.
      bool explains = true;
      for (int64_t index = 0; explains && index < meant.numel(); ++index)
        explains = !blocks_.contains(index / scheme_.elements) || passes(index);
      if (explains) return mistake.text;
    }
    return "";
  }

  /// Whether most elements of the wrong blocks differ from their values by much more than a quantiser's
  /// error.
  bool hold_other_values() const {
    return most([&](const Pair& pair) {
      std::array<double, kMaxBlockElements> got{};
      std::array<double, kMaxBlockElements> right{};
      decode_block(scheme_, pair.got, got.data());
      decode_block(scheme_, pair.right, right.data());
      int far = 0;
      for (int at = 0; at < scheme_.elements; ++at)
        far += std::abs(got[at] - right[at]) <= std::abs(right[at]) / 2 ? 0 : 1;
      return 2 * far > scheme_.elements;
    });
  }

  std::string wrong_field() const {
    if (scheme_.rule == ScaleRule::search)
      return "the codes are not the nearest for their scales, or the scales fit badly";
    if (const std::string scale = wrong_scale(); !scale.empty()) return scale;
    if (most([](const Pair& pair) { return !is_close(pair.got.minimum, pair.right.minimum); }))
      return "the minimum of each wrong block is not its least element";
    if (scheme_.sums_byte != 0 && most([](const Pair& pair) { return pair.got.codes == pair.right.codes; }))
      return "the scales and the codes are right, but the stored sums are not";
    return wrong_codes();
  }

 private:
  struct Pair {
    Block got;
    Block right;
  };

  static bool is_close(double got, double right) {
    return std::abs(got - right) <= std::abs(right) / 512 + 0x1p-23;
  }

  /// A tie has several right answers, so a few blocks may differ from the example for that reason.
  bool most(const std::function<bool(const Pair&)>& holds) const {
    return 4 * std::ranges::count_if(pairs_, holds) >= 3 * std::ssize(pairs_);
  }

  std::string wrong_scale() const {
    const auto scale_of = [&](const Block& block) { return group_scale(scheme_, block, 0); };
    const auto has_ratio = [&](double ratio) {
      return most(
          [&](const Pair& pair) { return is_close(scale_of(pair.got), ratio * scale_of(pair.right)); });
    };
    if (has_ratio(1)) return "";
    if (has_ratio(-1)) return "the scale of each wrong block has the wrong sign";
    const Pair& largest = *std::ranges::max_element(
        pairs_, {}, [&](const Pair& pair) { return std::abs(scale_of(pair.right)); });
    const double ratio = scale_of(largest.got) / scale_of(largest.right);
    const auto has_size = [&](const Pair& pair) {
      return is_close(std::abs(scale_of(pair.got)), std::abs(ratio * scale_of(pair.right)));
    };
    if (pairs_.size() > 1 && most(has_size))
      return fmt::format("each scale is {:.4g} times the right one in size", std::abs(ratio));
    return "the scale of each wrong block is not the one that its extreme elements give";
  }

  std::string wrong_codes() const {
    std::vector<bool> positions(scheme_.elements);
    int64_t lower = 0;
    int64_t nearer_zero = 0;
    int64_t beside = 0;
    int64_t wrapped = 0;
    size_t pair = 0;
    for (size_t at = 0; at < failure_.wrong.size(); ++at) {
      const int64_t index = failure_.wrong[at];
      if (at > 0 && index / scheme_.elements != failure_.wrong[at - 1] / scheme_.elements) ++pair;
      const auto position = static_cast<size_t>(index % scheme_.elements);
      positions[position] = true;
      const double got = scheme_.codes.level(pairs_[pair].got.codes[position]);
      const double right = scheme_.codes.level(pairs_[pair].right.codes[position]);
      lower += got == right - 1 ? 1 : 0;
      nearer_zero += std::abs(got) == std::abs(right) - 1 ? 1 : 0;
      beside += std::abs(got - right) == 1 ? 1 : 0;
      wrapped += right == scheme_.codes.highest() && got == scheme_.codes.lowest() ? 1 : 0;
    }
    const auto nearly_all = [&](int64_t count) { return 10 * count >= 9 * std::ssize(failure_.wrong); };
    if (nearly_all(wrapped)) return "a code above the largest wraps to the least, and is not clamped";
    const bool many = failure_.wrong.size() >= 8;
    if (many && nearly_all(lower)) return "the codes are rounded down, and not to the nearest";
    if (many && nearly_all(nearer_zero)) return "the codes are rounded toward zero, and not to the nearest";
    if (const std::string where = pairs_.size() >= 4 ? describe_positions(positions) : ""; !where.empty())
      return "the codes are wrong only for " + where;
    return nearly_all(beside) ? "some codes are one step from the nearest" : "";
  }

  const Failure& failure_;
  const BlockScheme& scheme_;
  std::set<int64_t> blocks_;
  std::vector<Pair> pairs_;  ///< One for each of `blocks_`.
};

}  // namespace

Conclusion miswrites_blocks(const Failure& failure) {
  const Graph& graph = failure.attempt.graph;
  if (graph.nodes().size() != 1 || graph.nodes().front().outputs != graph.outputs()) return {};
  const ElementFormat& format = failure.call().out(failure.output).format();
  if (format.scheme == nullptr || format.scheme->is_float() || failure.wanted().blocks().empty()) return {};
  const WrongBlocks blocks(failure);
  std::string text = blocks.known_mistake();
  if (text.empty() && blocks.hold_other_values())
    return conclude(Kind::addressing,
                    "whole blocks of out{} are far from their values, as when they go to the wrong place or "
                    "are not written",
                    failure.output);
  if (text.empty()) text = blocks.wrong_field();
  if (text.empty()) return {};
  return conclude(Kind::block, "in the {} of out{}, {}", format.name, failure.output, text);
}

}  // namespace opgate::diagnosis
