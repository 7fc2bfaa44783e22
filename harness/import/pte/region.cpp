#include "harness/import/pte/region.hpp"

#include <algorithm>
#include <cstring>

#include "harness/import/importer.hpp"
#include "support/error.hpp"

namespace opgate::pte {

Region Region::part(uint64_t start, uint64_t size, std::string_view what) const {
  if (start > bytes.size() || size > bytes.size() - start) {
    fail("the file is cut or damaged: {} needs {} bytes from byte {} on, but only {} bytes are there", what,
         size, offset + start, bytes.size() - std::min<uint64_t>(start, bytes.size()));
  }
  return {path, bytes.subspan(start, size), offset + start};
}

Region Region::rest(uint64_t start, std::string_view what) const {
  return part(start, bytes.size() - std::min<uint64_t>(start, bytes.size()), what);
}

uint64_t Region::number(uint64_t start, size_t size, std::string_view what) const {
  uint64_t value = 0;
  std::memcpy(&value, part(start, size, what).bytes.data(), size);
  return value;
}

std::string_view Region::tag(uint64_t start) const {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(std::min<uint64_t>(start, text.size()), 4);
}

void Region::expect_tag(uint64_t start, std::string_view wanted, std::string_view what) const {
  const std::string_view found = part(start, wanted.size(), what).tag(0);
  if (found == wanted) return;
  if (found.substr(0, 2) == wanted.substr(0, 2))
    fail("{} has the schema version {}, and opgate reads only {}", what, printable_name(found), wanted);
  fail("the file is damaged: {} lacks the mark {} at byte {}", what, wanted, offset + start);
}

}  // namespace opgate::pte
