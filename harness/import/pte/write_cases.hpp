#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/import/pte/resizes.hpp"
#include "support/json/json.hpp"

namespace opgate::pte {

/// The files that a method's case names.
struct CaseData {
  std::string out;                       ///< The folder of the case file.
  std::map<size_t, std::string> inputs;  ///< By position among the method's inputs.
  std::vector<std::string> goldens;      ///< For the graph's first outputs.
  InputValues input_values;
};

/// The whole method as one graph case. `model` has the values of `draft`.
Json graph_case(const std::string& name, const Draft& draft, const ResizableGraph& model,
                const CaseData& data);

/// Collects one case for each distinct op, attributes, shapes, dtypes and layouts. These cases need no file.
class DistinctOps {
 public:
  /// The cases' names start with `prefix`.
  explicit DistinctOps(std::string prefix) : prefix_(std::move(prefix)) {}

  void add(const Draft& draft, const std::string& method);
  Json::Array cases() const;

 private:
  struct Distinct {
    std::string name;
    Json call;
    std::string first_place;
    int64_t uses = 0;
  };

  std::string prefix_;
  std::vector<Distinct> distinct_;
  std::map<std::string, size_t> by_text_;
  std::map<std::string, int> name_counts_;
};

}  // namespace opgate::pte
