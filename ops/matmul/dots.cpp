#include "ops/matmul/dots.hpp"

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <tuple>
#include <type_traits>

#include "support/os/simd.hpp"

/// Only the builds of OpenBLAS that start threads have this function.
extern "C" [[gnu::weak]] int blas_thread_shutdown_();  // NOLINT(readability-identifier-naming)

namespace opgate::matmul {

void stop_blas_threads() {
  openblas_set_num_threads(1);
  if (blas_thread_shutdown_ != nullptr) blas_thread_shutdown_();
}

void add_dots(std::span<const double> left, std::span<const double> right, int64_t length,
              std::span<double> out) {
  if (left.empty() || right.empty()) return;
  // The callers already divide their work among threads.
  static std::once_flag configured;
  std::call_once(configured, [] {
    // Setting the number starts the threads again after `stop_blas_threads`.
    if (openblas_get_num_threads() != 1) openblas_set_num_threads(1);
  });
  const auto k = static_cast<int>(length);
  const auto m = static_cast<int>(left.size() / length);
  const auto n = static_cast<int>(right.size() / length);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, m, n, k, 1, left.data(), k, right.data(), k, 1,
              out.data(), n);
}

void add_dots(std::span<const WideFloat> left, std::span<const WideFloat> right, int64_t length,
              std::span<WideFloat> out) {
  auto sum = out.begin();
  for (auto a = left.begin(); a != left.end(); a += length) {
    for (auto b = right.begin(); b != right.end(); b += length, ++sum) {
      *sum = std::inner_product(a, a + length, b, *sum);
    }
  }
}

template <class R>
Rows<R>::Rows(const Slab& place)
    : slab(place),
      values(slab.rows * slab.length),
      sizes(values.size()),
      quanta(slab.rows, INT_MAX),
      nonzeros(slab.rows),
      irregular(slab.rows),
      has_nan(slab.rows) {}

template <class R>
Rows<R>::Rows(const Arithmetic<R>& math, const Input<R>& source, const Slab& place) : Rows(place) {
  input = &source;
  if (gather_exact(math)) return;
  gather(math, [&](int64_t index) {
    const Ball<R> element = source[index];
    const bool has_bits = element.value != 0 && std::isfinite(element.value);
    return Parts<R>{element, std::abs(element.value), has_bits ? lowest_bit(element.value) : INT_MAX};
  });
}

template <class R>
Rows<R>::Rows(const Arithmetic<R>& math, const PartsReader<R>& read, const Slab& place) : Rows(place) {
  gather(math, read);
}

template <class R>
bool Rows<R>::gather_exact(const Arithmetic<R>& math) {
  if (!std::is_same_v<R, double> || input->values().empty() || !input->radii().empty()) return false;
  for (int64_t row = 0; row < slab.rows; ++row) {
    const auto [others, quantum, count] =
        vectorised([from = input->values().data() + slab.index(row, 0), step = slab.step,
                    length = slab.length, row_values = values.data() + row * slab.length,
                    row_sizes = sizes.data() + row * slab.length, format = math.format()] {
          int64_t unusual = 0;
          int64_t nonzero = 0;
          int least = INT_MAX;
          for (int64_t k = 0; k < length; ++k) {
            const auto value = static_cast<double>(from[k * step]);
            row_values[k] = value;
            row_sizes[k] = std::abs(value);
            unusual += is_normal_or_zero(format, value) ? 0 : 1;
            nonzero += value != 0 ? 1 : 0;
            least = std::min(least, value != 0 ? lowest_bit(value) : INT_MAX);
          }
          return std::tuple(unusual, least, nonzero);
        });
    if (others > 0) return false;
    quanta[row] = quantum;
    nonzeros[row] = count;
  }
  return true;
}

template <class R>
template <class Read>
void Rows<R>::gather(const Arithmetic<R>& math, const Read& read) {
  // The loop keeps its state in local variables, which its stores cannot alias.
  const int64_t length = slab.length;
  const int64_t step = slab.step;
  const R largest = math.max();
  const R tiny = math.tiny();
  for (int64_t row = 0; row < slab.rows; ++row) {
    const int64_t start = slab.index(row, 0);
    R* const row_values = values.data() + row * length;
    R* const row_sizes = sizes.data() + row * length;
    int quantum = INT_MAX;
    int64_t count = 0;
    for (int64_t k = 0; k < length; ++k) {
      const Parts<R> element = read(start + k * step);
      if (!(element.size + element.number.radius <= largest)) {
        row_values[k] = row_sizes[k] = 0;
        irregular[row] = 1;
        if (std::isnan(element.number.value) && !element.number.is_unconstrained()) has_nan[row] = 1;
        continue;
      }
      row_values[k] = element.number.value;
      row_sizes[k] = element.size;
      quantum = std::min(quantum, element.quantum);
      const bool is_exact = element.number.radius == 0 && std::abs(element.number.value) >= tiny;
      const R radius = is_exact ? 0 : math.operand(element.number).radius;
      count += element.size + radius != 0 ? 1 : 0;
      if (radius == 0) continue;
      radii.resize(values.size());
      radii[row * length + k] = radius;
    }
    quanta[row] = quantum;
    nonzeros[row] = count;
  }
}

template <class R>
Dots<R>::Dots(const Rows<R>& left, const Rows<R>& right)
    : left_(&left), right_(&right), totals_(left.slab.rows * right.slab.rows), magnitudes_(totals_.size()) {
  const int64_t length = left.slab.length;
  add_dots(left.values, right.values, length, totals_);
  add_dots(left.sizes, right.sizes, length, magnitudes_);
  if (left.radii.empty() && right.radii.empty()) return;

  // The error of a term is at most ra |b| + (|a| + ra) rb.
  radii_.resize(totals_.size());
  add_dots(left.radii, right.sizes, length, radii_);
  std::vector<R> widened(left.sizes.begin(), left.sizes.end());
  for (size_t index = 0; index < left.radii.size(); ++index) widened[index] += left.radii[index];
  add_dots(widened, right.radii, length, radii_);
}

template <class R>
bool Dots<R>::all_exact() const {
  return radii_.empty() && std::ranges::count(left_->irregular, 1) == 0 &&
         std::ranges::count(right_->irregular, 1) == 0;
}

template <class R>
void Dots<R>::bound_row(const FloatFormat& format, int64_t i, std::span<Ball<R>> row) const {
  vectorised([format, row, totals = totals_.data() + i * row.size(),
              magnitudes = magnitudes_.data() + i * row.size(), quanta = right_->quanta.data(),
              counts = right_->nonzeros.data(), quantum = int64_t{left_->quanta[i]},
              count = left_->nonzeros[i]] {
    for (size_t j = 0; j < row.size(); ++j) {
      const bool is_empty = magnitudes[j] == 0;
      const int64_t least = std::min(count, int64_t{counts[j]});
      const R total = totals[j];
      row[j] = bound_short_sum<R>(format, {is_empty ? 0 : total, magnitudes[j], 0, is_empty ? 0 : least,
                                           static_cast<int>(quantum + quanta[j])});
    }
  });
}

template <class R>
Ball<R> Dots<R>::irregular(const Arithmetic<R>& math, int64_t i, int64_t j) const {
  Sum<R> sum(math);
  for (int64_t k = 0; k < left_->slab.length; ++k) sum.add_product(left_->at(i, k), right_->at(j, k));
  return sum.result();
}

template struct Rows<double>;
template struct Rows<WideFloat>;
template class Dots<double>;
template class Dots<WideFloat>;

}  // namespace opgate::matmul
