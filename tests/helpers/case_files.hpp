#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "harness/cases/catalog.hpp"
#include "support/error.hpp"
#include "tests/helpers/calls.hpp"
#include "tests/helpers/folder.hpp"

namespace opgate::testing {

/// A test that writes case files into a folder of its own.
class CaseFiles : public ::testing::Test {
 protected:
  const std::string& folder() const { return folder_.path(); }
  std::string write(const std::string& name, std::string_view bytes) const {
    return folder_.write(name, bytes);
  }

  std::vector<Entry> entries(std::string_view text) const {
    return find_cases({write("cases.json", text)}).entries;
  }
  Case load(std::string_view text) const { return entries(text).at(0).load(); }

  std::vector<Tensor> inputs(std::string_view text, const Draw& draw = {}) const {
    const Case the_case = load(text);
    return draw_inputs(the_case, the_case.graph, draw).value();
  }
  std::vector<double> values(std::string_view text, size_t input = 0) const {
    return values_of(inputs(text).at(input));
  }

  /// The error that a file gives before anything runs; empty if the file is valid.
  std::string refusal(std::string_view text) const {
    try {
      for (const Entry& entry : entries(text)) entry.check();
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

 private:
  TempFolder folder_;
};

}  // namespace opgate::testing
