#include "backends/library/entries.hpp"

#include "backends/vulkan/errors.hpp"
#include "support/error.hpp"

namespace opgate::runtime {
namespace {

class CommandScheduler {
 public:
  explicit CommandScheduler(const vulkan::Device& device) : device_(device) {}

  void add(size_t number, Entry& entry) {
    for (const Upload& upload : entry.uploads) add_upload(upload);
    shader::Schedule::Operands operands;
    for (const auto& input : entry.inputs)
      operands.inputs.push_back(input ? index_of(*input) : shader::kNoTensor);
    for (const Tensor& output : entry.outputs) operands.outputs.push_back(index_of(output));
    for (shader::Schedule::Step& step : result_.schedule.add_plan(number, entry.plan(entry), operands)) {
      for (const Upload* upload : std::exchange(result_.last_uploads, {})) {
        step.uploads.push_back(index_of(upload->tensor));
        result_.feeds[{step.uploads.back(), &step - result_.schedule.steps.data()}] = &upload->storage;
      }
      note_uses(step);
    }
    result_.resources.resize(result_.schedule.tensors.size());
  }

  void add_upload(const Upload& upload) {
    if (upload.desc != desc_in(upload.tensor)) {
      fail("an upload has values for {}, but its tensor is now {}", to_string(upload.desc),
           to_string(desc_in(upload.tensor)));
    }
    index_of(upload.tensor);
    result_.last_uploads.push_back(&upload);
  }

  ScheduledCommands take() { return std::move(result_); }

 private:
  size_t index_of(const Tensor& tensor) {
    const auto& state = HandleAccess::of(tensor);
    if (&device_of(state.context) != &device_) fail("a tensor belongs to another context");
    const auto [known, added] = indices_.emplace(&state.bound(), result_.resources.size());
    if (added) {
      result_.resources.push_back(state.resource);
      result_.schedule.tensors.push_back({.desc = state.resource->desc()});
    }
    return known->second;
  }

  /// A tensor that is read before it is written keeps its contents from before the submit.
  void note_uses(const shader::Schedule::Step& step) {
    for (size_t i = 0; i < step.tensors.size(); ++i) {
      const bool reads = step.dispatch.recorded.bindings[i].access != Access::write;
      if (reads && step.tensors[i] != shader::kNoTensor && !used_.contains(step.tensors[i]))
        result_.schedule.tensors[step.tensors[i]].fed = true;
    }
    used_.insert(step.tensors.begin(), step.tensors.end());
  }

  const vulkan::Device& device_;
  ScheduledCommands result_;
  std::unordered_map<const vulkan::Resource*, size_t> indices_;
  std::unordered_set<size_t> used_;
};

}  // namespace

ScheduledCommands schedule_commands(const Context& context, std::vector<Entry>& entries,
                                    const std::vector<Upload>& uploads) {
  CommandScheduler scheduler(device_of(context));
  for (size_t number = 0; number < entries.size(); ++number) {
    try {
      scheduler.add(number, entries[number]);
    } catch (...) {
      vulkan::rethrow(fmt::format("command {}", number));
    }
  }
  for (const Upload& upload : uploads) scheduler.add_upload(upload);
  return scheduler.take();
}

}  // namespace opgate::runtime
