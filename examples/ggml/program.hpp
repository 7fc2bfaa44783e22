// One of opgate's graphs as one of ggml's, with its memory on the device.
#pragma once

#include <ggml-alloc.h>
#include <ggml-cpp.h>
#include <opgate/plugin.h>

#include <optional>
#include <string>
#include <vector>

#include "node.hpp"

class Program {
 public:
  /// Throws Refusal if ggml or the device can't compute the graph.
  Program(const Device& device, const OpgateGraph2& graph);

  /// The lists in `info` last as long as the program.
  void describe(size_t node, OpgateNodeInfo& info) const;
  void run();
  /// The mean time of one run in microseconds, without transfers.
  double time(int runs);

 private:
  /// An input or an output. The device gets a copy of its memory with the guards, so that opgate sees what a
  /// kernel does outside the tensor.
  struct Placed {
    size_t value = 0;
    ggml_tensor* tensor = nullptr;  ///< Starts at the value's `data`.
    ggml_tensor* bytes = nullptr;   ///< Includes the guards.
  };
  struct Described {
    std::string kernel;
    Promise promise;
    std::vector<OpgateAlias> aliases;
  };

  size_t id_of(const OpgateValue* value) const { return static_cast<size_t>(value - graph_.graph.values); }
  /// The value's type, shape and layout, over a tensor that has no memory yet.
  View layout_of(size_t value) const;
  bool may_overwrite(const OpgateNode& node, size_t input) const;
  void add_node(const OpgateNode& given);
  bool try_in_place(const Node& node, const View& result);
  void store(size_t value, const View& result, const View& layout);
  void allocate();
  void upload();
  void download();
  void compute(ggml_cgraph* graph);

  const OpgateGraph2& graph_;
  Builder builder_;
  ggml_cgraph* nodes_;
  std::vector<std::optional<View>> values_;
  std::vector<Placed> placed_;
  std::vector<Described> described_;
  ggml_backend_buffer_ptr buffer_;
  ggml_gallocr_ptr intermediates_;
};
