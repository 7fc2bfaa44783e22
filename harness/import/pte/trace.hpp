#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/import/pte/draft.hpp"

namespace opgate::pte {

/// What a method is traced with.
struct TraceInputs {
  std::map<size_t, Shape> shapes;       ///< By position among the method's inputs. The rest are as declared.
  std::map<size_t, AttrValue> numbers;  ///< For inputs that are not tensors. The rest are as exported.
  InputValues values;
};

/// A call that has no nodes.
struct Untranslated {
  std::string op;
  std::string reason;
  std::string place;
};

struct Trace {
  Draft draft;  ///< Its outputs are those of the method that are tensors.
  /// If there are any, the graph has further inputs in place of their results, and no outputs.
  std::vector<Untranslated> untranslated;
  bool has_branches = false;
};

/// Follows a method's instructions at one set of shapes, and builds its graph. With `stops_early`, it gives
/// up at the first call that it can't translate. Throws Error if the method is too long for a case.
Trace trace_method(const Method& method, const TraceInputs& inputs, bool stops_early = false);

}  // namespace opgate::pte
