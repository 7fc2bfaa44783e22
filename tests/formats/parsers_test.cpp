#include "tests/formats/parsers.hpp"

#include <gtest/gtest.h>

#include "tests/formats/mutate.hpp"

namespace opgate {
namespace {

constexpr int kDamagedInputs = 1500;

TEST(Parsers, ReadDamagedInputOrRefuseItWithAnError) {
  for (const testing::Parser& parser : testing::all_parsers()) {
    for (const std::string& sample : parser.samples) EXPECT_NO_THROW(parser.read(sample)) << sample;
    Random random = Random(0).fork(parser.name);
    int accepted = 0;
    for (int turn = 0; turn < kDamagedInputs; ++turn) {
      std::string bytes = testing::mutated(random.pick(parser.samples), random);
      if (random.chance(0.3)) bytes = testing::mutated(bytes, random);
      EXPECT_NO_THROW(accepted += parser.accepts(bytes) ? 1 : 0) << bytes;
    }
    EXPECT_GT(accepted, 0) << parser.name;
    EXPECT_LT(accepted, kDamagedInputs) << parser.name;
  }
}

}  // namespace
}  // namespace opgate
