#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "backends/shader/compile.hpp"
#include "backends/shader/disk_cache.hpp"
#include "backends/shader/reflect.hpp"
#include "support/error.hpp"
#include "tests/helpers/rig.hpp"

namespace opgate::testing {
namespace {

namespace fs = std::filesystem;
using shader::compile;
using shader::DescriptorKind;
using ::testing::ElementsAre;

/// A folder for shaders, with a cache of its own.
class ShaderTest : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = fs::temp_directory_path() / "opgate-XXXXXX";
    folder = mkdtemp(pattern.data());
    setenv("OPGATE_CACHE_DIR", (folder / "cache").c_str(), 1);
  }
  void TearDown() override {
    unsetenv("OPGATE_CACHE_DIR");
    fs::remove_all(folder);
  }

  void save(const fs::path& name, const std::string& text) const {
    fs::create_directories((folder / name).parent_path());
    std::ofstream(folder / name) << text;
  }
  ShaderSource source(const std::string& code, const std::string& name = "k.comp") const {
    return {.path = folder / name,
            .code = std::make_shared<std::string>(code),
            .include_dirs = {folder / "include"}};
  }
  shader::ShaderInterface reflected(const std::string& body,
                                    const std::map<uint32_t, Field>& constants = {}) const {
    return shader::reflect(compile(source("#version 460\n" + body)), constants);
  }
  int64_t included_width() const {
    return reflected("#include \"width.glsl\"\nlayout(local_size_x = WIDTH) in; void main() {}").workgroup[0];
  }
  fs::path only_entry() const { return fs::directory_iterator(folder / "cache/spirv")->path(); }

  fs::path folder;
};

std::string bytes_of(const shader::Spirv& spirv) {
  return {reinterpret_cast<const char*>(spirv.words.data()), spirv.words.size() * 4};
}

TEST_F(ShaderTest, ErrorsKeepTheirFileAndLine) {
  save("part.glsl", "\n\nfloat f() { return nothing; }\n");
  EXPECT_THAT([&] { reflected("#include \"part.glsl\"\nvoid main() {}"); }, throws<Error>("part.glsl:3"));
  EXPECT_THAT([&] { reflected("void main() {\n oops; }"); }, throws<Error>("k.comp:3"));
  EXPECT_THAT([&] { reflected("#include \"absent.glsl\"\n"); }, throws<Error>("absent.glsl"));
  save("loop.glsl", "#include \"loop.glsl\"\n");
  EXPECT_THAT([&] { reflected("#include \"loop.glsl\"\n"); }, throws<Error>("include itself"));
}

TEST_F(ShaderTest, BuiltInHeadersAreFoundUnderBothDocumentedPaths) {
  const auto including = [&](const std::string& path) {
    return compile(source("#version 460\n#include \"" + path + "\"\nvoid main() {}")).words;
  };
  EXPECT_EQ(including("ops/core/glsl/tensor.glsl"), including("ops/plan/glsl/tensor.glsl"));
}

TEST_F(ShaderTest, AByteOrderMarkAndCarriageReturnsChangeNothing) {
  EXPECT_EQ(compile(source("\xef\xbb\xbf#version 460\r\nvoid main() {}\r\n")).words,
            compile(source("#version 460\nvoid main() {}\n")).words);
}

TEST_F(ShaderTest, AFileSavedAsUtf16IsNamedAsSuch) {
  const std::string wide("\xff\xfe/\0/\0", 6);
  save("wide.glsl", wide);
  EXPECT_THAT([&] { compile(source(wide)); }, throws<Error>("saved as UTF-8"));
  EXPECT_THAT([&] { reflected("#include \"wide.glsl\"\nvoid main() {}"); }, throws<Error>("saved as UTF-8"));
}

TEST_F(ShaderTest, TheCacheSeesAnIncludeThatIsEditedOrShadowed) {
  save("include/width.glsl", "#define WIDTH 3\n");
  EXPECT_EQ(included_width(), 3);
  save("include/width.glsl", "#define WIDTH 5\n");
  EXPECT_EQ(included_width(), 5);
  save("width.glsl", "#define WIDTH 7\n");
  EXPECT_EQ(included_width(), 7);
}

TEST_F(ShaderTest, AValidEntryIsUsedAndADamagedOneIsRebuilt) {
  save("width.glsl", "#define WIDTH 3\n");
  included_width();
  const auto size = fs::file_size(only_entry());
  const auto long_ago = fs::last_write_time(only_entry()) - std::chrono::hours(1);
  fs::last_write_time(only_entry(), long_ago);
  EXPECT_EQ(included_width(), 3);
  EXPECT_EQ(fs::last_write_time(only_entry()), long_ago);

  fs::resize_file(only_entry(), size - 8);
  EXPECT_EQ(included_width(), 3);
  EXPECT_EQ(fs::file_size(only_entry()), size);
}

TEST_F(ShaderTest, PruningKeepsTheNewestEntries) {
  save("width.glsl", "#define WIDTH 3\n");
  included_width();
  const fs::path entry = only_entry();
  const fs::path older = entry.parent_path() / "older";
  fs::copy_file(entry, older);
  fs::last_write_time(older, fs::last_write_time(entry) - std::chrono::hours(1));
  shader::prune_folder(entry.parent_path(), 2 * fs::file_size(entry));
  EXPECT_TRUE(fs::exists(older));
  shader::prune_folder(entry.parent_path(), 2 * fs::file_size(entry) - 1);
  EXPECT_FALSE(fs::exists(older));
  EXPECT_TRUE(fs::exists(entry));
}

TEST_F(ShaderTest, ACacheThatCannotBeWrittenIsOnlyAMiss) {
  save("cache", "a file in the folder's place");
  shader::cache_store("spirv", "key", "bytes");
  EXPECT_EQ(shader::cache_load("spirv", "key"), std::nullopt);
}

TEST_F(ShaderTest, SpirvIsTakenAsItIsAndValidated) {
  const shader::Spirv spirv = compile(source("#version 460\nvoid main() {}"));
  const std::string bytes = bytes_of(spirv);
  EXPECT_EQ(compile(source(bytes, "k.spv")).words, spirv.words);
  EXPECT_THAT([&] { compile(source(bytes.substr(0, bytes.size() - 8), "k.spv")); },
              throws<Error>("not valid SPIR-V"));
  EXPECT_THAT([&] { compile(source("text", "k.spv")); }, throws<Error>("is not SPIR-V"));
  EXPECT_THAT([&] { shader::reflect({spirv.words, "other"}); }, throws<Error>("it has: main"));
}

TEST_F(ShaderTest, BlocksAreFlattenedAtTheShadersOffsets) {
  const auto shader = reflected(R"(
      struct Pair { float a; ivec2 b; };
      layout(binding = 0) uniform U { uint n; vec3 v; float list[2]; Pair pair; layout(row_major) mat2 m; } u;
      void main() { uint n = u.n; })");
  std::vector<std::string> members;
  for (const shader::Scalar& scalar : shader.descriptors.at(0).block.scalars) {
    members.push_back(fmt::format("{}@{}", scalar.name, scalar.offset));
  }
  EXPECT_THAT(members,
              ElementsAre("n@0", "v.x@16", "v.y@20", "v.z@24", "list[0]@32", "list[1]@48", "pair.a@64",
                          "pair.b.x@72", "pair.b.y@76", "m[0].x@80", "m[0].y@96", "m[1].x@84", "m[1].y@100"));
}

TEST_F(ShaderTest, DescriptorsAreDescribedAndMerged) {
  const auto descriptors = reflected(R"(
      layout(binding = 0) readonly buffer A { float a[]; };
      layout(binding = 0) readonly buffer A4 { vec4 a4[]; };
      layout(binding = 1, rgba16i) uniform writeonly iimage3D y;
      layout(binding = 2) uniform sampler2D spare;
      void main() { imageStore(y, ivec3(0), ivec4(a[0] + a4.length())); })")
                               .descriptors;
  ASSERT_EQ(descriptors.size(), 3);
  EXPECT_EQ(descriptors[0].kind, DescriptorKind::storage_buffer);
  EXPECT_TRUE(descriptors[0].sees_size && !descriptors[0].writable);
  EXPECT_EQ(descriptors[1].format, "rgba16i");
  EXPECT_TRUE(descriptors[1].dims == 3 && descriptors[1].writable && !descriptors[1].sees_size);
  EXPECT_TRUE(descriptors[2].kind == DescriptorKind::combined_sampler && !descriptors[2].used);
}

TEST_F(ShaderTest, SizesFollowSpecialization) {
  const auto shader = reflected(R"(
      layout(local_size_x_id = 0, local_size_y = 2) in;
      layout(constant_id = 1) const uint PAD = 1;
      shared vec2 tile[gl_WorkGroupSize.x * (PAD > 2 ? PAD : 1) + 1];
      void main() { tile[0] = vec2(0); })",
                                {{0, Field::u32(16)}, {1, Field::u32(3)}, {9, Field::u32(1)}});
  EXPECT_THAT(shader.workgroup, ElementsAre(16, 2, 1));
  EXPECT_EQ(shader.shared_bytes, 49 * 8);
}

}  // namespace
}  // namespace opgate::testing
