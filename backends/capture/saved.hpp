// The file that holds one recorded dispatch. docs/programs.md describes its layout.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opgate::capture {

inline constexpr std::string_view kSavedExtension = ".dispatch";
/// A file starts with this, its version in decimal, and a newline.
inline constexpr std::string_view kSavedMagic = "opgate dispatch ";
inline constexpr uint32_t kSavedVersion = 1;

/// What the device promises for an access outside a resource.
enum class Robust : uint8_t { none, bounded, zero };

/// A buffer or an image that the dispatch can reach.
struct SavedResource {
  enum class Kind : uint8_t {
    buffer,
    image,     ///< Or a texel buffer. Its texels lie in a row, with x fastest.
    address,   ///< A whole buffer that has a device address.
    withheld,  ///< As `address`, but its contents were not recorded.
  };

  Kind kind = Kind::buffer;
  std::string name;  ///< The one that the program gave it, if any.
  uint32_t set = 0;
  uint32_t binding = 0;
  uint32_t element = 0;
  uint64_t address = 0;
  Robust robust = Robust::none;
  uint32_t format = 0;               ///< Of an image: a VkFormat.
  std::array<uint32_t, 3> extent{};  ///< Of an image. Array layers count as its last axis.

  /// Where its bytes are in SavedDispatch::blocks. Resources that overlap on the device overlap here too.
  uint32_t block = 0;
  uint64_t offset = 0;
  uint64_t size = 0;  ///< Zero for a null descriptor, which has no block.

  bool has_block() const { return kind != Kind::withheld && size > 0; }
};

struct SavedConstant {
  uint32_t id = 0;
  uint64_t bits = 0;
};

/// All that is needed to run one dispatch again.
struct SavedDispatch {
  std::string device;
  /// The names that the program gave the pipeline and its module, the source file, and "shader-HASH". Those
  /// that are unknown are left out, so the first is the best.
  std::vector<std::string> names;
  std::string spirv;
  std::string entry;
  std::vector<SavedConstant> specialization;
  uint32_t subgroup_size = 0;
  /// The shader samples an image, and the program has a sampler other than "nearest, repeat".
  bool other_samplers = false;

  uint64_t number = 0;  ///< From 1, in the order in which its process submitted the recorded dispatches.
  std::array<uint32_t, 3> base{};
  std::array<uint32_t, 3> grid{};
  std::string push_constants;
  std::vector<SavedResource> resources;
  /// Memory as it was just before the dispatch. These bytes belong to the caller.
  std::vector<std::string_view> blocks;
};

/// Mixes bytes into a hash, as 64-bit words. The last word is filled up with zeros.
uint64_t hash_bytes(uint64_t hash, std::string_view bytes);
uint64_t hash_word(uint64_t hash, uint64_t word);

/// A dispatch's file, in pieces, so that the blocks need no copy.
class SavedBytes {
 public:
  explicit SavedBytes(const SavedDispatch& dispatch);
  SavedBytes(const SavedBytes&) = delete;
  SavedBytes& operator=(const SavedBytes&) = delete;

  const std::vector<std::string_view>& pieces() const { return pieces_; }
  std::string joined() const;

 private:
  std::string head_;
  std::string checksum_;
  std::vector<std::string_view> pieces_;
};

/// Replaces the last 8 bytes with the checksum of the others. A fuzzer needs this to get past the checksum.
void reseal(std::string& file);

/// Whether the file has a saved dispatch's extension, or starts like one.
bool is_saved_dispatch(const std::string& path);

/// The result's blocks point into `bytes`, and its resources lie inside their blocks. Throws Error, naming
/// `file`, if the bytes are damaged or have a newer version.
SavedDispatch read_saved(std::string_view bytes, const std::string& file);

}  // namespace opgate::capture
