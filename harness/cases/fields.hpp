#pragma once

#include <string>

#include "harness/cases/case.hpp"
#include "ops/tensor/wide_float.hpp"
#include "support/json/reader.hpp"

namespace opgate::cases {

// Reads and writes the small parts of a case as JSON. Each reader throws Error with the position in the file.

/// Calls `step`, and puts the position in the file before the message of any Error that it throws.
template <class Step>
auto at_place(const JsonReader& place, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    place.fail("{}", error.what());
  }
}

/// Reads an integer exactly, or a float, which may be NaN or infinite. True and false are 1 and 0.
WideFloat read_number(const JsonReader& json);
Json number_json(WideFloat value);

DType read_dtype(const JsonReader& json);
const ElementFormat& read_format(const JsonReader& json);
Shape read_shape(const JsonReader& json);
const Op& read_op(const JsonReader& json);

Layout read_layout(const JsonReader& json);
Json layout_json(const Layout& layout);

AttrValue read_attr(const JsonReader& json);
Attrs read_attrs(const JsonReader& json);
Json attrs_json(const Attrs& attrs);

Tolerance read_tolerance(const JsonReader& json);
Json tolerance_json(const Tolerance& tolerance);

KernelChoice read_kernel(const JsonReader& json);
Json kernel_json(const KernelChoice& kernel);

Fill read_fill(const JsonReader& json);
Json fill_json(const Fill& fill);

}  // namespace opgate::cases
