// A fixture for tests that run opgate on a one-line shader.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/helpers/program.hpp"

namespace opgate::testing {

/// The shaders negate their input. Their body starts on line 8.
class SmallKernel : public ::testing::Test {
 protected:
  SmallKernel() {
    folder.write("cases.json", R"({"name": "neg", "op": "neg", "inputs": [{"shape": ["$n"]}],
                                   "sweep": {"n": [1, 5, 64, 200, 100000]}})");
  }

  void write_kernel(const std::string& body, const std::string& keys = "", const std::string& when = "true",
                    const std::string& ops = "\"neg\"") const {
    folder.write("neg.comp", R"(#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform P { uint n; };
shared float tile[64];
void main() { uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationID.x;
)" + body + "\n}\n");
    folder.write("neg.json",
                 fmt::format(R"json({{"op": {}, "source": "neg.comp", "bindings": ["in0", "out0"], {}
        "when": "in0.dtype == 'f32' && out0.dtype == 'f32' && contiguous && {}",
        "push_constants": [{{"u32": "in0.numel"}}], "workgroups": ["ceil_div(in0.numel, 64)"]}})json",
                             ops, keys, when));
  }

  /// Returns all that it printed. The results are in r.json.
  std::string exits(int status, const std::string& arguments) const {
    const Outcome outcome = shell(folder, "opgate " + arguments + " --kernel neg.json --json r.json");
    EXPECT_EQ(outcome.status, status) << arguments << "\n" << outcome;
    return outcome.out + outcome.err;
  }
  Results results() const { return open_results(folder.path("r.json")).results; }

  TempFolder folder;
};

}  // namespace opgate::testing
