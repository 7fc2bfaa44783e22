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

/// An attribute's value; monostate is none. An integer past int64_t's range is a uint64_t. The floats
/// that JSON can't spell may be given as "nan", "inf" and "-inf".
using AttrValue = std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string,
                               std::vector<int64_t>, std::vector<double>>;

enum class AttrType : uint8_t {
  boolean,
  integer,
  real,
  scalar,    ///< PyTorch's Scalar: an integer stays exact, a float stays a float.
  integers,  ///< A list. One bare integer is a list of one.
  reals,
  text,
  dtype,
};

struct AttrSpec {
  std::string name;
  AttrType type = AttrType::integer;
  /// Absent when the attribute is required; `kNone` when it may be left unset.
  std::optional<AttrValue> fallback;
  /// The words that a text may be.
  std::vector<std::string> choices;
};

inline const AttrValue kNone{};

/// Named values in the order given. The typed getters are for attributes that `resolve_attrs` has
/// checked, and that are set.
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

/// A scalar as a double, and as an integer: a float is truncated and saturated, and a uint64_t gives its
/// bits.
double scalar_real(const AttrValue& value);
int64_t scalar_integer(const AttrValue& value);

/// Converts what was given to the specs' types and adds the defaults. Throws Error for an unknown
/// name, with a suggestion, for a wrong type and for a required attribute that is missing.
Attrs resolve_attrs(const std::vector<AttrSpec>& specs, const Attrs& given);

}  // namespace opgate
