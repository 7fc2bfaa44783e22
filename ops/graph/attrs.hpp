#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ops/tensor/dtype.hpp"

namespace opgate {

/// An attribute's value. `monostate` means that it is not set. An integer too large for int64_t is a
/// uint64_t. JSON has no NaN or infinity, so those may be given as "nan", "inf" and "-inf".
using AttrValue = std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string,
                               std::vector<int64_t>, std::vector<double>>;

enum class AttrType : uint8_t {
  boolean,
  integer,
  real,
  scalar,    ///< PyTorch's Scalar: an integer stays exact, a float stays a float.
  integers,  ///< A list. A single integer counts as a list of one.
  reals,
  text,
  dtype,
};

struct AttrSpec {
  std::string name;
  AttrType type = AttrType::integer;
  /// The default. It is absent if the attribute is required, and `kNone` if the attribute may be left unset.
  std::optional<AttrValue> fallback;
  /// The allowed values of a text attribute.
  std::vector<std::string> choices;
};

inline const AttrValue kNone{};

/// Named values, in the order given. Use the typed getters only for attributes that are set, and that
/// `resolve_attrs` has checked.
class Attrs {
 public:
  using Entry = std::pair<std::string, AttrValue>;

  Attrs() = default;
  Attrs(std::initializer_list<Entry> entries) : entries_(entries) {}

  void set(std::string_view name, AttrValue value);
  /// `kNone` if there is no such attribute.
  const AttrValue& get(std::string_view name) const;
  bool has(std::string_view name) const { return get(name).index() != 0; }
  const std::vector<Entry>& entries() const { return entries_; }

  bool boolean(std::string_view name) const;
  /// Also of a scalar.
  int64_t integer(std::string_view name) const;
  /// Also of a scalar.
  double real(std::string_view name) const;
  /// Whether a scalar is a whole number.
  bool is_whole(std::string_view name) const;
  const std::vector<int64_t>& integers(std::string_view name) const;
  const std::vector<double>& reals(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  DType dtype(std::string_view name) const;

  bool operator==(const Attrs&) const = default;

 private:
  std::vector<Entry> entries_;
};

/// Convert a scalar to a double or to an integer. For an integer, a float is truncated and saturated, and a
/// uint64_t keeps its bits.
double scalar_real(const AttrValue& value);
int64_t scalar_integer(const AttrValue& value);

/// Converts what was given to the specs' types and adds the defaults. Throws Error for an unknown
/// name, with a suggestion, for a wrong type and for a required attribute that is missing.
Attrs resolve_attrs(const std::vector<AttrSpec>& specs, const Attrs& given);

}  // namespace opgate
