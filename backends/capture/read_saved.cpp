#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>

#include "backends/capture/saved_fields.hpp"
#include "backends/capture/texel_formats.hpp"
#include "support/error.hpp"

namespace opgate::capture {
namespace {

class FieldReader {
 public:
  FieldReader(std::string_view bytes, const std::string& file) : rest_(bytes), file_(file) {}

  void require(bool holds, std::string_view problem) const {
    if (!holds) fail("{}: this saved dispatch is damaged: {}", file_, problem);
  }
  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    require(size <= rest_.size() && padding_after(size) <= rest_.size() - size, "it ends too early");
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size + padding_after(size));
    return taken;
  }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

 private:
  uint64_t number(uint64_t largest = std::numeric_limits<uint64_t>::max()) {
    uint64_t word = 0;
    std::memcpy(&word, take(sizeof word).data(), sizeof word);
    require(word <= largest, "a number is out of range");
    return word;
  }

  template <class T>
  void get(T& field) {
    if constexpr (std::is_integral_v<T>) {
      field = static_cast<T>(number(std::numeric_limits<T>::max()));
    } else {
      each_field(*this, field);
    }
  }
  void get(Robust& field) { field = static_cast<Robust>(number(static_cast<uint64_t>(Robust::zero))); }
  void get(SavedResource::Kind& field) {
    field = static_cast<SavedResource::Kind>(number(static_cast<uint64_t>(SavedResource::Kind::withheld)));
  }
  void get(std::string& text) { text = take(number()); }
  void get(std::array<uint32_t, 3>& axes) { (*this)(axes[0], axes[1], axes[2]); }
  template <class T>
  void get(std::vector<T>& list) {
    for (uint64_t left = number(); left > 0; --left) get(list.emplace_back());
  }

  std::string_view rest_;
  const std::string& file_;
};

/// Returns the length of the first line.
size_t check_first_line(std::string_view bytes, const std::string& file) {
  if (!bytes.starts_with(kSavedMagic))
    fail("{}: this is not a saved dispatch: it does not start with \"{}VERSION\"", file, kSavedMagic);
  uint32_t version = 0;
  const char* end = bytes.data() + bytes.size();
  const char* after = std::from_chars(bytes.data() + kSavedMagic.size(), end, version).ptr;
  if (version == 0 || after == end || *after != '\n')
    fail("{}: this saved dispatch is damaged: its first line has no version. Was it copied as text?", file);
  if (version > kSavedVersion) {
    fail(
        "{}: this saved dispatch has version {}, and this opgate reads versions up to {}; use a newer opgate",
        file, version, kSavedVersion);
  }
  return after + 1 - bytes.data();
}

void check_resource(const SavedResource& resource, const SavedDispatch& dispatch, const FieldReader& reader) {
  constexpr uint64_t kLargest = std::numeric_limits<uint64_t>::max();
  reader.require(resource.size <= kLargest - resource.address, "a buffer ends past the last address");
  if (!resource.has_block()) return;
  reader.require(resource.block < dispatch.blocks.size(), "a resource has no memory");
  const uint64_t available = dispatch.blocks[resource.block].size();
  reader.require(resource.offset <= available && resource.size <= available - resource.offset,
                 "a resource lies outside its memory");
  if (resource.kind != SavedResource::Kind::image) return;
  const TexelFormat* format = find_texel_format(resource.format);
  reader.require(format != nullptr, "an image has an unknown format");
  uint64_t size = format->bytes();
  for (const uint32_t length : resource.extent) {
    reader.require(length != 0 && size <= resource.size / length, "an image is larger than its memory");
    size *= length;
  }
  reader.require(size == resource.size, "an image is smaller than its memory");
}

}  // namespace

bool is_saved_dispatch(const std::string& path) {
  std::error_code error;
  // Reading from a pipe would take the bytes away from its real reader.
  if (!std::filesystem::is_regular_file(path, error)) return path.ends_with(kSavedExtension);
  std::string start(kSavedMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kSavedMagic || path.ends_with(kSavedExtension);
}

SavedDispatch read_saved(std::string_view bytes, const std::string& file) {
  const size_t first_line = check_first_line(bytes, file);
  uint64_t checksum = 0;
  const std::string_view body = bytes.substr(0, bytes.size() - sizeof checksum);
  std::memcpy(&checksum, bytes.data() + body.size(), sizeof checksum);
  FieldReader reader(body, file);
  reader.require(checksum == hash_bytes(0, body), "its checksum is wrong, so it was cut short or changed");

  SavedDispatch dispatch;
  std::vector<uint64_t> block_sizes;
  reader.take(first_line);
  reader(dispatch, block_sizes);
  for (const uint64_t size : block_sizes) dispatch.blocks.push_back(reader.take(size));
  reader.require(reader.at_end(), "there are bytes after its end");

  reader.require(!dispatch.names.empty(), "the shader has no name");
  reader.require(dispatch.spirv.size() % 4 == 0 && dispatch.spirv.starts_with("\x03\x02\x23\x07"),
                 "the shader is not SPIR-V");
  reader.require(std::has_single_bit(dispatch.subgroup_size) && dispatch.subgroup_size <= 128,
                 "the subgroup size is not a power of two from 1 to 128");
  for (size_t axis = 0; axis < 3; ++axis) {
    reader.require(dispatch.grid[axis] > 0, "the grid is empty");
    reader.require(dispatch.base[axis] <= std::numeric_limits<uint32_t>::max() - dispatch.grid[axis],
                   "the grid is too large");
  }
  for (const SavedResource& resource : dispatch.resources) check_resource(resource, dispatch, reader);
  return dispatch;
}

}  // namespace opgate::capture
