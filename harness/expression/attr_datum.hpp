#pragma once

#include "harness/expression/datum.hpp"
#include "ops/graph/attrs.hpp"

namespace opgate::manifest {

/// An attribute's value as expressions see it. A truth value becomes an integer.
Datum attr_datum(const AttrValue& value);

/// The attribute that has an expression's value. `none` leaves it unset.
AttrValue datum_attr(const Datum& datum);

}  // namespace opgate::manifest
