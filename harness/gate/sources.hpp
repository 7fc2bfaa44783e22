#pragma once

#include "reports/results/results.hpp"

namespace opgate {

/// Stores the text of each shader that a finding points to, so that a report can show it on any machine.
/// A file is left out if it can't be read, is very large, or no longer has the line that the finding quotes.
void attach_sources(Results& results);

}  // namespace opgate
