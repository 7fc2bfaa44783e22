#include "tests/helpers/gguf.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "backends/cpu/cpu_backend.hpp"
#include "harness/import/importer.hpp"
#include "harness/import/write_imported.hpp"
#include "harness/verify/verify.hpp"
#include "tests/helpers/case_files.hpp"

namespace opgate {
namespace {

using ::testing::ElementsAre;
using testing::GgufWriter;
using ::testing::HasSubstr;

constexpr uint32_t kF32 = 0;
constexpr uint32_t kQ40 = 2;
constexpr uint32_t kQ80 = 8;
constexpr uint32_t kQ4K = 12;

class Gguf : public testing::CaseFiles {
 protected:
  ImportRequest request_for(const std::string& path) const {
    return {.model = path, .out = folder() + "/out"};
  }
  Imported import(const std::string& bytes, const std::string& name = "m.gguf") const {
    return import_model(request_for(write(name, bytes)));
  }
  std::string refusal_of(const std::string& bytes) const {
    try {
      import(bytes);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }
  std::vector<Entry> written(const Imported& imported) const {
    write_imported(imported, request_for(folder() + "/m.gguf"));
    return find_cases({folder() + "/out"}).entries;
  }
  std::vector<std::string> token_ids(const Imported& imported) const {
    std::vector<std::string> ids;
    for (const Entry& entry : written(imported)) {
      entry.check();
      if (entry.id.ends_with("/tokens=1")) ids.push_back(entry.id.substr(0, entry.id.rfind('/')));
    }
    return ids;
  }

  static GgufWriter small_model() {
    GgufWriter model;
    model.text("general.architecture", "llama")
        .texts("tokenizer.ggml.tokens", {"a", "bc"})
        .number("llama.expert_used_count", 3);
    model.tensor("token_embd.weight", {10, 32}, kQ80, 340).tensor("blk.0.attn_norm.weight", {32}, kF32, 128);
    model.tensor("blk.0.attn_q.weight", {4, 32}, kQ40, 72).tensor("blk.1.attn_q.weight", {4, 32}, kQ40, 72);
    return model.tensor("blk.0.ffn_down_exps.weight", {4, 2, 32}, kQ40, 144);
  }
};

TEST_F(Gguf, EachDistinctWeightGetsCasesThatReadItInPlace) {
  const std::string bytes = small_model().file();
  const Imported imported = import(bytes);
  EXPECT_THAT(token_ids(imported), ElementsAre("m/embedding/q8_0/10x32", "m/linear/q8_0/10x32",
                                               "m/linear/q4_0/4x32", "m/experts_down/q4_0/4x2x32"));
  EXPECT_THAT(imported.report, HasSubstr("blk.0.attn_q.weight and 1 more"));
  const std::vector<Entry> all = written(imported);
  for (const Entry& entry : all)
    EXPECT_EQ(verify(entry.load(), *make_cpu_backend(), {}).status, Status::pass) << entry.id;
  const Case linear = all.at(5).load();
  EXPECT_EQ(linear.graph.value(0).desc.shape, Shape({512, 32}));
  EXPECT_TRUE(std::ranges::equal(
      linear.sources[1].data.value().blocks(),
      std::as_bytes(std::span(bytes)).subspan(small_model().header().size() + 352 + 128, 72)));
  EXPECT_EQ(all.at(6).load().graph.value(1).desc.shape, Shape({1, 3, 32}));
}

TEST_F(Gguf, AHugeModelIsNotReadAndItsLargestTensorsAreTestedInPart) {
  GgufWriter model;
  model.tensor("output.weight", {128256, 8192}, kQ4K, uint64_t{128256} * 32 * 144);
  for (int layer = 0; layer < 540; ++layer)
    model.tensor(fmt::format("blk.{}.ffn_up.weight", layer), {28672, 8192}, kQ4K, uint64_t{28672} * 32 * 144);
  const std::string path = write("m.gguf", model.header());
  std::filesystem::resize_file(path, model.header().size() + model.data_bytes());
  ASSERT_GT(model.data_bytes(), 70e9);
  const Imported imported = import_model(request_for(path));
  EXPECT_THAT(token_ids(imported), ElementsAre("m/linear/q4_K/128256x8192", "m/linear/q4_K/28672x8192"));
  EXPECT_THAT(imported.report, HasSubstr("only the first 32769 of dim 0"));
}

TEST_F(Gguf, EveryCutIsRefused) {
  const std::string bytes = small_model().file();
  for (size_t size = 4; size < bytes.size() - 16; size += 3)
    EXPECT_THAT(refusal_of(bytes.substr(0, size)), HasSubstr("cut short")) << size;
}

TEST_F(Gguf, DamageIsNamed) {
  const auto changed = [](size_t at, const std::string& bytes) {
    return small_model().file().replace(at, bytes.size(), bytes);
  };
  EXPECT_THAT(refusal_of(changed(4, "\x01")), HasSubstr("has version 1"));
  EXPECT_THAT(refusal_of(changed(4, std::string("\0\0\0\x03", 4))), HasSubstr("big-endian"));
  EXPECT_THAT(refusal_of(changed(15, "\x7f")), HasSubstr("tensors, but only"));
  EXPECT_THAT(refusal_of(changed(52, "\x63")), HasSubstr("the unknown type 99"));
  EXPECT_THAT(refusal_of(GgufWriter().tensor("w", {2, 48}, kQ40, 64).file()),
              HasSubstr("a row of 48 elements is not whole blocks"));
  EXPECT_THAT(refusal_of(GgufWriter().tensor("w", {1ULL << 40, 1ULL << 40}, kF32, 0).file()),
              HasSubstr("too large"));
  EXPECT_THAT(refusal_of(GgufWriter().tensor("w", {4, 4}, kF32, 32).tensor("v", {4, 4}, kF32, 64).file()),
              HasSubstr("overlap"));
  EXPECT_THAT(refusal_of(GgufWriter().tensor("w", {4}, kF32, 16).tensor("w", {4}, kF32, 16).file()),
              HasSubstr("same name"));
  EXPECT_THAT(refusal_of(GgufWriter().number("general.alignment", 0).file()),
              HasSubstr("not a power of two"));
}

TEST_F(Gguf, AnUnknownTypeIsListedAndTheRestGetsCases) {
  const Imported imported =
      import(GgufWriter().tensor("new", {2, 32}, 200, 64).tensor("book", {2, 256}, 16, 132).file());
  EXPECT_THAT(imported.unsupported, ElementsAre(HasSubstr("unknown ggml type 200")));
  EXPECT_THAT(token_ids(imported), ElementsAre("m/linear/iq2_xxs/2x256"));
}

TEST_F(Gguf, ThePartsOfASplitModelAreFoundFromAnyOfThem) {
  const auto part = [](uint32_t index) {
    return GgufWriter()
        .number("split.no", index)
        .number("split.count", 2)
        .tensor(fmt::format("w{}", index), {index + 2, 32}, kQ40, 54)
        .file();
  };
  EXPECT_THAT(import(part(1), "m-00002-of-00002.gguf").unsupported,
              ElementsAre(HasSubstr("m-00001-of-00002.gguf")));
  EXPECT_THAT(import(part(1), "renamed.gguf").unsupported, ElementsAre(HasSubstr("the other parts")));
  const Imported imported = import(part(0), "m-00001-of-00002.gguf");
  EXPECT_THAT(imported.unsupported, ElementsAre());
  EXPECT_THAT(token_ids(imported), ElementsAre("m/linear/q4_0/2x32", "m/linear/q4_0/3x32"));
}

TEST_F(Gguf, NamesFromTheModelStayText) {
  const Imported imported = import(GgufWriter().tensor("$x/../../a\x1b[2J\n\xff", {2, 32}, kQ40, 36).file());
  EXPECT_EQ(imported.files.at(0).name, "m.json");
  EXPECT_THAT(imported.report, ::testing::AllOf(HasSubstr("$x/../../a"), ::testing::Not(HasSubstr("\x1b"))));
  EXPECT_THAT(token_ids(imported), ElementsAre("m/linear/q4_0/2x32"));
}

}  // namespace
}  // namespace opgate
