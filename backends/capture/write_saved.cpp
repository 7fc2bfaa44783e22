// This file is also part of the layer, so it may use only the standard library.
#include <algorithm>
#include <cstring>

#include "backends/capture/saved_fields.hpp"

namespace opgate::capture {
namespace {

struct FieldWriter {
  std::string bytes;

  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  template <class T>
  void put(const T& field) {
    if constexpr (std::is_scalar_v<T>) {
      const auto word = static_cast<uint64_t>(field);
      bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    } else {
      each_field(*this, field);
    }
  }
  void put(const std::string& text) {
    put(text.size());
    bytes.append(text).append(padding_after(text.size()), '\0');
  }
  void put(const std::array<uint32_t, 3>& axes) { (*this)(axes[0], axes[1], axes[2]); }
  template <class T>
  void put(const std::vector<T>& list) {
    put(list.size());
    for (const T& item : list) put(item);
  }
};

}  // namespace

uint64_t hash_word(uint64_t hash, uint64_t word) {
  // Each step is one-to-one, so a change to any one word always changes the hash.
  return std::rotl(((hash ^ word) + 1) * 0x9e3779b97f4a7c15, 29);
}

uint64_t hash_bytes(uint64_t hash, std::string_view bytes) {
  const char* next = bytes.data();
  uint64_t word = 0;
  for (const char* end = next + bytes.size() / 8 * 8; next != end; next += 8) {
    std::memcpy(&word, next, 8);
    hash = hash_word(hash, word);
  }
  if (bytes.size() % 8 == 0) return hash;
  word = 0;
  std::memcpy(&word, next, bytes.size() % 8);
  return hash_word(hash, word);
}

SavedBytes::SavedBytes(const SavedDispatch& dispatch) {
  static constexpr std::array<char, 8> kZeros{};
  FieldWriter head{std::string(kSavedMagic) + std::to_string(kSavedVersion) + '\n'};
  head.bytes.append(padding_after(head.bytes.size()), '\0');
  head(dispatch, dispatch.blocks.size());
  for (const std::string_view block : dispatch.blocks) head(block.size());
  head_ = std::move(head.bytes);

  pieces_.push_back(head_);
  uint64_t hash = hash_bytes(0, head_);
  for (const std::string_view block : dispatch.blocks) {
    pieces_.push_back(block);
    pieces_.emplace_back(kZeros.data(), padding_after(block.size()));
    hash = hash_bytes(hash, block);
  }
  checksum_.assign(reinterpret_cast<const char*>(&hash), sizeof hash);
  pieces_.push_back(checksum_);
}

std::string SavedBytes::joined() const {
  std::string bytes;
  for (const std::string_view piece : pieces_) bytes += piece;
  return bytes;
}

void reseal(std::string& file) {
  if (file.size() < sizeof(uint64_t)) return;
  const size_t end = file.size() - sizeof(uint64_t);
  const uint64_t hash = hash_bytes(0, std::string_view(file).substr(0, end));
  std::memcpy(&file[end], &hash, sizeof hash);
}

}  // namespace opgate::capture
