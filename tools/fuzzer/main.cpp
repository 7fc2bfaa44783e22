// Runs libFuzzer on the parser that OPGATE_PARSER names. It first writes that parser's samples to the folder
// OPGATE_CORPUS.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "support/error.hpp"
#include "support/files/files.hpp"
#include "tests/formats/mutate.hpp"
#include "tests/formats/parsers.hpp"

namespace opgate::testing {
namespace {

const Parser& chosen_parser() {
  const char* name = std::getenv("OPGATE_PARSER");
  const char* corpus = std::getenv("OPGATE_CORPUS");
  const auto parser = std::ranges::find(all_parsers(), name != nullptr ? name : "", &Parser::name);
  if (parser == all_parsers().end() || corpus == nullptr) fail("run this with ./dev fuzz-parsers");
  for (size_t i = 0; i < parser->samples.size(); ++i)
    write_file(fmt::format("{}/sample-{}", corpus, i), parser->samples[i]);
  return *parser;
}

const Parser* fuzzed = nullptr;

}  // namespace
}  // namespace opgate::testing

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  opgate::testing::fuzzed = &opgate::testing::chosen_parser();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  opgate::testing::fuzzed->accepts({bytes, bytes + size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t room);

// Changing random bytes seldom leaves valid JSON, so half of the mutations change a JSON value.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t room, unsigned seed) {
  opgate::Random random(seed);
  if (random.chance(0.5)) return LLVMFuzzerMutate(bytes, size, room);
  return opgate::testing::mutated({bytes, bytes + size}, random).copy(reinterpret_cast<char*>(bytes), room);
}
// NOLINTEND(readability-identifier-naming)
