#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <vector>

#include "backends/vulkan/vulkan_backend.hpp"
#include "tests/helpers/calls.hpp"

namespace opgate::testing {

/// Backends under validation, shared by all tests. The second moves buffers as on a discrete GPU.
VulkanBackend& direct_backend();
VulkanBackend& staged_backend();

TensorDesc desc_of(Shape shape, const std::string& layout = "contiguous", DType dtype = DType::f32);

/// A dispatch of a user's shader. The `#version` line is added.
Dispatch glsl_dispatch(const std::string& body, std::vector<Binding> bindings, Grid grid = {1, 1, 1});

using Planner = std::function<Plan(const Call&)>;
/// Adds a node that runs a user's plan, and returns its one output.
ValueId add_planned(Graph& graph, const std::vector<ValueId>& inputs, const TensorDesc& output,
                    const Planner& planner);
ValueId add_op(Graph& graph, const std::string& op, const std::vector<ValueId>& inputs,
               const std::string& layout = "contiguous");
ValueId add_input(Graph& graph, const TensorDesc& desc, Value::Kind kind = Value::Kind::input);

/// One node: the inputs are the values 0, 1... and the output is the next.
Graph graph_of(const Plan& plan, const std::vector<TensorDesc>& inputs, const TensorDesc& output);

// These are for executables with no guards.
void put(Executable& executable, const Graph& graph, ValueId value, const std::vector<double>& values);
std::vector<double> get(Executable& executable, const Graph& graph, ValueId value);

/// first, first + step...
std::vector<double> ramp(int64_t count, double first = 0, double step = 1);

template <class Exception>
auto throws(const std::string& words) {
  return ::testing::ThrowsMessage<Exception>(::testing::HasSubstr(words));
}

}  // namespace opgate::testing
