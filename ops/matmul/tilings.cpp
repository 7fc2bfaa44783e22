#include "ops/matmul/tilings.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "ops/plan/tuning.hpp"

namespace opgate::matmul {
namespace {

/// The microseconds of a workgroup: for its tile, and for each step of `Tiling::k` terms.
struct Cost {
  double tile = 0;
  double step = 0;
};

/// A tiling, and what it costs on an H100 or H200. The costs are fitted to the tuning benchmark's times.
struct Candidate {
  Tiling tiling;
  int64_t resident = 1;  ///< How many of its workgroups a compute unit runs at once.
  Cost alone;
  Cost further;  ///< What each further workgroup that runs at the same time adds.
};

// The first rows are for small devices and software drivers.
constexpr std::array<Candidate, 8> kScalarCandidates{{
    {kSmallTiling, 4, {0.8, 0.30}, {0.1, 0.06}},
    {{16, 128, 16, 4, 4}, 2, {0.99, 0.634}, {0.30, 0.1}},
    {{32, 64, 16, 4, 4}, 3, {1.18, 0.374}, {0.00, 0.188}},
    {{64, 64, 8, 8, 8}, 4, {1.85, 0.409}, {0.00, 0.158}},
    {{64, 64, 16, 8, 4}, 2, {1.66, 0.611}, {0.00, 0.265}},
    {{64, 128, 8, 8, 8}, 3, {1.72, 0.531}, {0.29, 0.315}},
    {{128, 128, 8, 16, 8}, 2, {3.30, 0.90}, {0.00, 0.50}},
    {{128, 128, 16, 8, 8}, 1, {2.64, 1.6}},
}};
constexpr std::array<Candidate, 11> kMatrixCandidates{{
    {{16, 16, 16, 8, 8}, 4, {1.5, 0.5}, {0.5, 0.1}},
    {{32, 32, 32, 16, 16}, 3, {1.5, 0.55}, {0.5, 0.15}},
    {{16, 32, 128, 16, 16, 2}, 3, {0.61, 0.475}, {0.83, 0.05}},
    {{16, 128, 32, 16, 32}, 3, {0.50, 0.551}, {0.41, 0.117}},
    {{32, 128, 64, 32, 32, 1, 1}, 2, {1.87, 0.631}, {0.35, 0.2}},
    {{64, 64, 128, 32, 32, 2, 1}, 3, {2.46, 0.682}, {1.64, 0.709}},
    {{64, 128, 64, 32, 32, 1, 1}, 3, {2.37, 0.654}, {1.77, 0.602}},
    {{128, 128, 64, 64, 32, 1, 2}, 1, {2.8, 0.86}},
    {{128, 128, 64, 64, 64, 2, 1}, 1, {3.4, 0.80}},
    {{160, 128, 64, 80, 32, 1, 2}, 1, {3.68, 1.008}},
    {{256, 128, 32, 64, 64}, 1, {4.2, 0.79}},
}};

/// The cost of the dispatch that adds the parts, and of writing and reading a million partial sums.
constexpr Cost kSumCost{2.2, 1.5};
constexpr int64_t kMostParts = 64;
constexpr int64_t kShortestPartTerms = 128;
/// A software driver gains no speed from parts. They only keep its longest loops short.
constexpr int64_t kShortestSoftwarePartTerms = 2048;

std::span<const Candidate> candidates_for(Multiplier multiplier) {
  if (multiplier == Multiplier::matrices) return kMatrixCandidates;
  return kScalarCandidates;
}

/// The sizes of shared memory are those that tiles/scalars.glsl and tiles/matrices.glsl declare.
bool fits_device(const Tiling& t, Multiplier multiplier, const DeviceTraits& device) {
  if (multiplier == Multiplier::scalars)
    return t.blocks() <= device.max_invocations && 8 * (t.k * (t.m + t.n) + 64) <= device.shared_memory;
  const int64_t side = matrix_side(device);
  const int64_t invocations = t.blocks() * device.subgroup_size;
  const int64_t terms = 2 * (t.m * (t.k + 8) + std::max(t.n * (t.k + 8), t.k * (t.n + 8)));
  const int64_t panels = 4 * t.slices * t.m / t.block_m * side * (t.n + 8);
  return side != 0 && device.subgroup_size_control && std::min(t.block_m, t.block_n) >= side &&
         invocations <= device.max_invocations && invocations >= std::max(t.n / 4, t.k / 8) &&
         std::max(terms, panels) <= device.shared_memory;
}

/// The time of the compute unit that gets the most workgroups.
Division estimated(const ProductSize& size, Multiplier multiplier, const Candidate& candidate, int64_t parts,
                   const DeviceTraits& device) {
  const int64_t workgroups = ceil_div(candidate.tiling.tiles(size) * parts, device.compute_units);
  const int64_t rounds = ceil_div(workgroups, candidate.resident);
  const auto steps = static_cast<double>(ceil_div(ceil_div(size.k, candidate.tiling.k), parts));
  double microseconds =
      static_cast<double>(rounds) * (candidate.alone.tile + steps * candidate.alone.step) +
      static_cast<double>(workgroups - rounds) * (candidate.further.tile + steps * candidate.further.step);
  if (parts > 1)
    microseconds +=
        kSumCost.tile + kSumCost.step * 1e-6 * static_cast<double>(parts * size.batches * size.m * size.n);
  return {multiplier, candidate.tiling, parts, microseconds};
}

/// Parts can help only while the tiles fill the device a few times at most. That also bounds their memory.
int64_t most_parts(const ProductSize& size, const Tiling& tiling, const DeviceTraits& device) {
  const int64_t by_length = size.k / (device.software ? kShortestSoftwarePartTerms : kShortestPartTerms);
  const int64_t by_tiles = 8 * device.compute_units / std::max<int64_t>(tiling.tiles(size), 1);
  return std::clamp<int64_t>(std::min(by_length, by_tiles), 1, kMostParts);
}

}  // namespace

std::vector<Tiling> tilings_for(Multiplier multiplier) {
  std::vector<Tiling> tilings;
  for (const Candidate& candidate : candidates_for(multiplier)) tilings.push_back(candidate.tiling);
  return tilings;
}

int matrix_side(const DeviceTraits& device) {
  int side = 0;
  for (const MatrixTile& tile : device.matrix_tiles) {
    const bool cubic = tile.m == tile.n && tile.n == tile.k && (tile.m == 8 || tile.m == 16);
    if (cubic && tile.operands == DType::f16 && tile.accumulator == DType::f32) side = std::max(side, tile.m);
  }
  return side;
}

bool multiplies_matrices(const DeviceTraits& device) {
  return std::ranges::any_of(kMatrixCandidates, [&](const Candidate& candidate) {
    return fits_device(candidate.tiling, Multiplier::matrices, device);
  });
}

Division divide_product(const ProductSize& size, Multiplier multiplier, const DeviceTraits& device) {
  const std::span<const Candidate> candidates = candidates_for(multiplier);
  Division best;
  const Candidate* chosen = nullptr;
  for (const Candidate& candidate : candidates) {
    if (!fits_device(candidate.tiling, multiplier, device)) continue;
    for (int64_t parts = most_parts(size, candidate.tiling, device); parts >= 1; --parts) {
      const Division division = estimated(size, multiplier, candidate, parts, device);
      if (chosen != nullptr && division.microseconds > best.microseconds) continue;
      best = division;
      chosen = &candidate;
    }
    if (device.software) break;
  }
  if (chosen == nullptr) throw Unsupported("no tile of a matrix product fits the device");

  const auto index = static_cast<size_t>(tuned("tiling", chosen - candidates.data()));
  if (index >= candidates.size() || !fits_device(candidates[index].tiling, multiplier, device))
    throw Unsupported("the tuned tiling does not fit the device");
  const Division division =
      estimated(size, multiplier, candidates[index], tuned("parts", best.parts), device);
  // A sweep may leave out what is estimated to be more than this many percent slower.
  const int64_t slack = tuned("slack", 0);
  if (slack > 0 && 100 * division.microseconds > static_cast<double>(100 + slack) * best.microseconds)
    throw Unsupported("the tuned division is estimated to be slow");
  return division;
}

}  // namespace opgate::matmul
