#include "ops/tensor/random.hpp"

namespace opgate {

Random Random::fork(std::string_view stream) const {
  uint64_t hash = stream.size();
  for (const char letter : stream) hash = mix(hash * kStep + static_cast<unsigned char>(letter));
  return fork(hash);
}

int64_t Random::between(int64_t min, int64_t max) {
  const uint64_t choices = static_cast<uint64_t>(max) - static_cast<uint64_t>(min) + 1;
  const uint64_t step = choices == 0 ? next() : next() % choices;
  return static_cast<int64_t>(static_cast<uint64_t>(min) + step);
}

}  // namespace opgate
