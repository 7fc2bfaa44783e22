// Hypotheses about how a kernel reads an input in a block format.
#include <algorithm>
#include <cmath>
#include <set>

#include "harness/verify/diagnose/block_mistakes.hpp"
#include "harness/verify/diagnose/hypotheses.hpp"
#include "harness/verify/judge.hpp"
#include "harness/verify/weakness.hpp"
#include "ops/tensor/storage.hpp"

namespace opgate::diagnosis {
namespace {

/// Inputs on which the kernel fails, and its outputs.
struct FailingRun {
  Variation variation;
  std::vector<Tensor> outputs;
  std::vector<Expected> expected;
};

std::optional<FailingRun> failing_run(const Failure& failure, std::optional<Variation> variation) {
  if (!variation) return std::nullopt;
  for (size_t input = 0; input < variation->inputs.size(); ++input) {
    if (const std::optional<TensorDesc>& desc = variation->descs[input])
      variation->inputs[input] = stored_as(desc->format(), std::move(variation->inputs[input]));
  }
  std::optional<std::vector<Expected>> expected = failure.expect(*variation);
  std::optional<std::vector<Tensor>> got = expected ? failure.run(*variation) : std::nullopt;
  if (!got || all_pass(*expected, *got)) return std::nullopt;
  return FailingRun{*std::move(variation), *std::move(got), *std::move(expected)};
}

/// The sum of the distances from the true values. It is NaN if one of them is.
double total_error(const Expected& expected, const Tensor& got) {
  double total = 0;
  for (int64_t index = 0; index < got.numel(); ++index)
    total += std::abs(got.real(index) - true_value(expected, index));
  return total;
}

/// The mistake that accounts for nearly all of the error. The rest is the kernel's rounding.
std::string known_input_mistake(const Failure& failure, size_t input, const FailingRun& run) {
  const ElementFormat& format = failure.call().in(input).format();
  const Tensor& got = run.outputs[failure.output];
  double least = total_error(run.expected[failure.output], got) / 16;
  std::string best;
  for (const BlockMistake& mistake : mistakes_of(*format.scheme)) {
    Variation misread = run.variation;
    misread.descs[input] = {format.dtype, misread.inputs[input].shape()};
    misread.inputs[input] = mistake.decoded(run.variation.inputs[input]);
    const std::optional<std::vector<Expected>> expected = failure.expect(misread);
    const double error = expected ? total_error((*expected)[failure.output], got) : least;
    if (!(error < least)) continue;
    least = error;
    best = mistake.text;
  }
  return best;
}

/// Experiments on one block input.
class BlockInputProbe {
 public:
  BlockInputProbe(const Failure& failure, size_t input, const FailingRun& run)
      : failure_(failure),
        input_(input),
        run_(run),
        failing_(run.variation),
        format_(failure.call().in(input).format()),
        scheme_(*format_.scheme) {}

  /// The field without whose variety the kernel is right.
  std::string faulty_field() const {
    const Block first = unpack_block(scheme_, failing_.inputs[input_].blocks().data());
    const auto normal = [](double value) { return std::abs(value) < 0x1p-14 ? 0x1p-6 : value; };
    if (scheme_.scale && fixed_by([&](Block& block) {
          block.scale = normal(block.scale);
          block.minimum = normal(block.minimum);
        }))
      return "it is right unless a scale is zero or subnormal";
    if (scheme_.scale && fixed_by([](Block& block) { block.scale = std::abs(block.scale); }))
      return "it is right unless a scale is negative";
    if (scheme_.sub_minimums &&
        fixed_by([](Block& block) { block.sub_minimums.fill(block.sub_minimums[0] & 15); }))
      return "a sub-block's minimum is read wrongly: it is right when those of a block are all equal and "
             "small";
    if (scheme_.minimum && fixed_by([](Block& block) { block.minimum = 0; }))
      return "the minimum is applied wrongly: it is right when every minimum is zero";
    if (scheme_.sub_scales && fixed_by([](Block& block) { block.sub_scales.fill(block.sub_scales[0]); }))
      return "a sub-block gets the wrong scale: it is right when those of a block are all equal";
    if (scheme_.scale && fixed_by([&](Block& block) {
          block.scale = first.scale;
          block.minimum = first.minimum;
        }))
      return "a block gets another block's scale: it is right when all blocks have the same scale";
    const int low_mask = (1 << scheme_.codes.runs[0].bits) - 1;
    const auto clear_high_bits = [&](Block& block) {
      for (uint8_t& code : block.codes) code &= low_mask;
    };
    if (low_mask != 0 && scheme_.codes.runs[1].count > 0 && fixed_by(clear_high_bits))
      return "the high bits of the codes are read wrongly: it is right when they are all zero";
    return "";
  }

  /// Which elements of a block are read wrongly.
  std::string faulty_positions() const {
    if (scheme_.elements < 4) return "";
    const Shape& shape = failing_.inputs[input_].shape();
    for (size_t other = 0; other < failing_.inputs.size(); ++other) {
      if (other == input_ || !failure_.is_data(other) || failure_.call().in(other).format().is_block())
        continue;
      if (failure_.call().in(other).size(-1) == shape.back() && flop_count(failure_.call()) > 0)
        return describe_positions(positions_by_masking(other));
    }
    const Tensor& got = run_.outputs[failure_.output];
    if (got.shape().empty() || got.shape().back() != shape.back()) return "";
    std::vector<bool> positions(scheme_.elements);
    std::set<int64_t> blocks;
    for (const int64_t index : judge(run_.expected[failure_.output], run_.outputs, failure_.output).wrong) {
      positions[index % scheme_.elements] = true;
      blocks.insert(index / scheme_.elements);
    }
    if (blocks.size() < 4) return "";  // A pattern may be chance.
    return describe_positions(positions);
  }

 private:
  bool fixed_by(const std::function<void(Block&)>& change) const {
    const Tensor& tensor = failing_.inputs[input_];
    Bytes bytes(tensor.blocks().begin(), tensor.blocks().end());
    for (size_t at = 0; at < bytes.size(); at += format_.block_bytes) {
      Block block = unpack_block(scheme_, &bytes[at]);
      change(block);
      pack_block(scheme_, block, &bytes[at]);
    }
    if (std::ranges::equal(bytes, tensor.blocks())) return false;
    Variation variation = failing_;
    variation.inputs[input_] = from_blocks(format_, tensor.shape(), std::move(bytes));
    return failure_.fixed_by(variation);
  }

  /// Sets the other factor of a product to zero at half of the positions, for each bit of a position. If the
  /// kernel is then right, the other half is innocent.
  std::vector<bool> positions_by_masking(size_t factor) const {
    std::vector<bool> suspects(scheme_.elements, true);
    for (int bit = 1; bit < scheme_.elements; bit *= 2) {
      for (const int kept : {0, bit}) {
        Variation masked = failing_;
        Tensor& tensor = masked.inputs[factor];
        for (int64_t index = 0; index < tensor.numel(); ++index) {
          if ((index & bit) != kept) tensor.set_real(index, 0);
        }
        if (!failure_.fixed_by(masked)) continue;
        for (int position = 0; position < scheme_.elements; ++position) {
          if ((position & bit) == kept) suspects[position] = false;
        }
      }
    }
    return failure_.budget.ran_out() ? std::vector<bool>{} : suspects;
  }

  const Failure& failure_;
  size_t input_;
  const FailingRun& run_;
  const Variation& failing_;
  const ElementFormat& format_;
  const BlockScheme& scheme_;
};

}  // namespace

Conclusion misreads_blocks(const Failure& failure) {
  std::vector<size_t> inputs;
  for (size_t input = 0; input < failure.call().inputs.size(); ++input) {
    if (!failure.call().has(input)) continue;
    const TensorDesc& desc = failure.call().in(input);
    if (desc.format().scheme != nullptr && desc.numel() > 0) inputs.push_back(input);
  }
  if (inputs.empty()) return {};

  // Random blocks use every bit, so they tell the mistakes apart. On exact ones, no rounding hides an error.
  std::optional<FailingRun> ordinary = failing_run(failure, failure.with_ordinary_values());
  if (!ordinary) ordinary = failing_run(failure, failure.unchanged());
  if (!ordinary) return {};
  const std::optional<FailingRun> exact = failing_run(failure, with_exact_values(failure.unchanged()));
  for (const size_t input : inputs) {
    const std::string name =
        fmt::format("{} of {}", failure.call().in(input).format().name, failure.input_name(input));
    if (const std::string mistake = known_input_mistake(failure, input, *ordinary); !mistake.empty())
      return conclude(Kind::block, "in the {}, {}", name, mistake);
    const BlockInputProbe probe(
        failure, input, exact && weakness_of(ordinary->expected) != Weakness::none ? *exact : *ordinary);
    const std::string field = probe.faulty_field();
    const std::string positions = probe.faulty_positions();
    if (field.empty() && positions.empty()) continue;
    const std::string where = positions.empty() ? "" : "it is wrong only for " + positions;
    return conclude(Kind::block, "in the {}, {}{}{}", name, where, where.empty() || field.empty() ? "" : "; ",
                    field);
  }
  return {};
}

}  // namespace opgate::diagnosis
