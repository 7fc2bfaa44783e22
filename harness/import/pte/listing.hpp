#pragma once

#include <string>
#include <vector>

#include "harness/import/pte/trace.hpp"

namespace opgate::pte {

/// Whole lines that say which of the method's ops are delegated, and which are not.
std::string delegation_listing(const Method& method);

/// The names of the ops that the methods run on the CPU, each once.
std::vector<std::string> host_ops(const std::vector<Method>& methods);

/// One line for each op and reason, with all its places.
std::vector<std::string> untranslated_lines(const std::string& method,
                                            const std::vector<Untranslated>& calls);

}  // namespace opgate::pte
