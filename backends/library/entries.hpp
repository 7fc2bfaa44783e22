#pragma once

#include <functional>

#include "backends/library/handle_access.hpp"
#include "backends/vulkan/sequence.hpp"

namespace opgate::runtime {

struct Upload {
  Tensor tensor;
  TensorDesc desc;
  Bytes storage;
};

/// One command of a Commands list. Its plan is made again for each submit, from its tensors' present shapes.
struct Entry {
  std::vector<std::optional<Tensor>> inputs;
  std::vector<Tensor> outputs;
  std::function<Plan(Entry&)> plan;
  Grid workgroups{};
  std::string variant;          ///< The built-in kernel that the last submit used for this op.
  std::vector<Upload> uploads;  ///< The uploads that come just before this command.
};

/// A Commands list, planned for its tensors' present shapes.
struct ScheduledCommands {
  shader::Schedule schedule;
  vulkan::Resources resources;                              ///< Null for scratch.
  std::map<std::pair<size_t, size_t>, const Bytes*> feeds;  ///< By tensor and step.
  std::vector<const Upload*> last_uploads;                  ///< The uploads after the last step.
};

/// `uploads` come after the last entry. Throws Error, naming the command.
ScheduledCommands schedule_commands(const Context& context, std::vector<Entry>& entries,
                                    const std::vector<Upload>& uploads);

inline const TensorDesc& desc_in(const Tensor& tensor) { return HandleAccess::of(tensor).resource->desc(); }

}  // namespace opgate::runtime
