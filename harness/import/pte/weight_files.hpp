#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "harness/import/pte/region.hpp"
#include "support/os/mapped_file.hpp"

namespace opgate::pte {

/// The .ptd files that may hold a program's external weights. They are opened when a weight is first asked
/// for.
class WeightFiles {
 public:
  /// If `named` is empty, the files are NAME.ptd beside the program NAME.pte or, if there is no such file,
  /// every .ptd file of that folder. An empty `program` has no files beside it.
  WeightFiles(std::string program, std::vector<std::string> named);

  /// The region lives as long as this object. Throws Error unless exactly one file has the weight.
  Region find(const std::string& name);

 private:
  void open_all();

  std::string program_;
  std::vector<std::string> paths_;
  bool is_open_ = false;
  std::deque<MappedFile> files_;
  std::multimap<std::string, Region> weights_;
};

/// The weights of a .ptd file, by name. Throws Error.
std::map<std::string, Region> read_weights(const Region& file);

}  // namespace opgate::pte
