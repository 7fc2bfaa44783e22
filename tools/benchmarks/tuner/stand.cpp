#include "tools/benchmarks/tuner/stand.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <limits>

#include "ops/tensor/random.hpp"
#include "support/error.hpp"

namespace opgate::tuner {
namespace {

constexpr int64_t kSampledElements = 2048;

/// Random values from -1 to 1, or 0 and 1 for integers. They repeat after a prime number of blocks, so that
/// the rows of a matrix still differ.
Bytes random_storage(const TensorDesc& desc, Random random) {
  const ElementFormat& format = desc.format();
  if (!format.encodes()) fail("{} values can't be encoded", format.name);
  const int64_t blocks = format.is_block() ? 251 : 32749;
  std::vector<double> values(blocks * format.block_elements);
  for (double& value : values)
    value = is_float(desc.dtype) ? 2 * random.unit() - 1 : std::round(random.unit());
  const size_t period = blocks * format.block_bytes;
  Bytes bytes(period);
  format.encode(values, bytes.data());
  bytes.resize(desc.storage_bytes());
  for (size_t at = period; at < bytes.size(); at += period)
    std::memcpy(&bytes[at], bytes.data(), std::min(period, bytes.size() - at));
  return bytes;
}

}  // namespace

Stand::Stand(Backend& backend, Graph graph, std::span<const Trial> trials) : graph_(std::move(graph)) {
  for (const Trial& trial : trials) {
    scratch_.resize(std::max(scratch_.size(), trial.plan.scratch.size()), {DType::u32, {1}});
    for (size_t i = 0; i < trial.plan.scratch.size(); ++i) {
      if (trial.plan.scratch[i].is_texture()) fail("{} needs a scratch image", trial.label);
      const auto words = static_cast<int64_t>(trial.plan.scratch[i].storage_bytes() / 4 + 1);
      scratch_[i].shape[0] = std::max(scratch_[i].shape[0], words);
    }
  }
  executable_ =
      backend.prepare(with_plan(graph_, {.scratch = scratch_, .dispatches = trials[0].plan.dispatches}), {});
  for (const ValueId input : graph_.inputs())
    executable_->write(input, random_storage(graph_.value(input).desc, Random(input)));
  output_.resize(graph_.value(graph_.outputs()[0]).desc.storage_bytes());
  poison_ = output_;
  std::memset(poison_.data(), 0xff, poison_.size());
  reference_ = sample_output(trials[0].plan);
}

void Stand::load(Plan plan) {
  plan.scratch = scratch_;
  executable_->resize(with_plan(graph_, std::move(plan)));
}

std::vector<double> Stand::sample_output(const Plan& plan) {
  const ValueId output = graph_.outputs()[0];
  load(plan);
  executable_->write(output, poison_);
  executable_->run();
  executable_->read(output, output_);

  const ElementFormat& format = graph_.value(output).desc.format();
  const auto blocks = static_cast<int64_t>(output_.size() / format.block_bytes);
  const int64_t count = std::min(blocks, kSampledElements);
  std::vector<double> values(count * format.block_elements);
  Random random(0);
  for (int64_t i = 0; i < count; ++i) {
    // The last elements are where a kernel most often stops too early.
    const int64_t block = count == blocks || i < count / 16 ? blocks - 1 - i : random.between(0, blocks - 1);
    format.decode(&output_[block * format.block_bytes],
                  std::span(values).subspan(i * format.block_elements, format.block_elements));
  }
  return values;
}

double Stand::difference(const Plan& plan) {
  const std::vector<double> values = sample_output(plan);
  double largest = std::numeric_limits<double>::min();
  double difference = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i]) != std::isnan(reference_[i])) return std::numeric_limits<double>::infinity();
    if (std::isfinite(reference_[i])) largest = std::max(largest, std::abs(reference_[i]));
    difference = std::fmax(difference, std::abs(values[i] - reference_[i]));
  }
  return difference / largest;
}

double Stand::time(const Plan& plan, double seconds) {
  using Clock = std::chrono::steady_clock;
  constexpr double kBatchMicroseconds = 1000;
  constexpr double kLargestBatch = 64;
  load(plan);
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  const double once = executable_->time(1, false).microseconds;
  if (once > seconds * 1e6) return once;
  const auto batch = static_cast<int>(std::clamp(kBatchMicroseconds / once, 1.0, kLargestBatch));
  std::vector<double> samples;
  while (samples.size() < 3 || Clock::now() < end)
    samples.push_back(executable_->time(batch, false).microseconds);
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace opgate::tuner
