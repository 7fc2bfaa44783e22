// The ways to dispatch, to submit, and to end.
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>

#include "tests/programs/host/gather.hpp"

namespace opgate::testing::host {
namespace {

VkCommandBuffer recorded(Gather& gather, VkCommandBufferUsageFlags flags = 0,
                         VkCommandBufferLevel level = VK_COMMAND_BUFFER_LEVEL_PRIMARY) {
  VkCommandBuffer commands = gather.gpu.begin(flags, level);
  gather.bind(commands, gather.written_set());
  gather.dispatch(commands);
  require(vkEndCommandBuffer(commands));
  return commands;
}

/// The device writes the grid. The first dispatches have an empty one.
void indirect(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  const Buffer arguments =
      gpu.buffer(64, VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT);
  const std::array<uint32_t, 3> grid{2, 1, 1};
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, gather.written_set());
  vkCmdUpdateBuffer(commands, arguments.handle, 16, sizeof grid, grid.data());
  full_barrier(commands);
  for (const VkDeviceSize offset : {0, 16}) {
    vkCmdDispatchIndirect(commands, arguments.handle, offset);
    full_barrier(commands);
  }
  gather.finish(commands);
}

void base(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {.pipeline_flags = VK_PIPELINE_CREATE_DISPATCH_BASE_BIT});
  VkCommandBuffer commands = gpu.begin();
  gather.bind(commands, gather.written_set());
  vkCmdDispatchBase(commands, 1, 0, 0, 1, 1, 1);
  full_barrier(commands);
  gather.finish(commands);
}

/// The indices are right only during the dispatch, and neither before nor after the command buffer.
void produced(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, !fault);
  VkCommandBuffer commands = gpu.begin();
  const auto plant = [&](bool bad) {
    vkCmdFillBuffer(commands, gather.indices.handle, 2 * kIndexBytes - 4, 4, bad ? kIndices : 0);
    full_barrier(commands);
  };
  plant(fault);
  gather.bind(commands, gather.written_set());
  gather.dispatch(commands);
  plant(!fault);
  gather.finish(commands);
}

void secondary(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkCommandBuffer inner = recorded(gather, 0, VK_COMMAND_BUFFER_LEVEL_SECONDARY);
  VkCommandBuffer commands = gpu.begin();
  vkCmdExecuteCommands(commands, 1, &inner);
  gather.finish(commands);
}

/// Only the second of ten submissions has the fault.
void reused(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, false);
  VkCommandBuffer commands = recorded(gather);
  for (int turn = 0; turn < 10; ++turn) {
    gather.set_fault(fault && turn == 1);
    gpu.run({commands});
  }
  gather.print();
}

void simultaneous(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkCommandBuffer commands = recorded(gather, VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  gpu.run({commands, commands, commands});
  gather.print();
}

/// Dispatches of the decoy are recorded first, but never submitted.
void rerecorded(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkDescriptorSet right = gather.written_set();
  gather.infos[0].offset = 0;
  VkCommandBuffer commands = VK_NULL_HANDLE;
  for (int i = 0; i < 5; ++i) commands = recorded(gather);
  const VkCommandBufferBeginInfo again{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  require(vkBeginCommandBuffer(commands, &again));
  gather.bind(commands, right);
  gather.dispatch(commands);
  gather.finish(commands);
}

/// Each thread has its own shape, and its own queue if the device has several. Only the last has the fault.
void threads(bool fault) {
  Gpu gpu({});
  std::vector<std::thread> all;
  std::array<std::unique_ptr<Gather>, 4> gathers;
  all.reserve(gathers.size());
  for (uint32_t i = 0; i < gathers.size(); ++i) {
    all.emplace_back([&, i] {
      gathers[i] =
          std::make_unique<Gather>(gpu, fault && i + 1 == gathers.size(), GatherOptions{.workgroups = i + 1});
      for (int turn = 0; turn < 5; ++turn) gpu.run({recorded(*gathers[i])}, i);
    });
  }
  for (std::thread& thread : all) thread.join();
  for (const auto& gather : gathers) gather->print();
}

/// The submission waits for a value that the host signals only later, after it has written the indices.
void timeline(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, !fault);
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  VkSemaphore semaphore =
      gpu.make(vkCreateSemaphore, vkDestroySemaphore, {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type});
  VkCommandBuffer commands = gpu.begin();
  const VkMemoryBarrier from_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_HOST_WRITE_BIT,
                                  VK_ACCESS_SHADER_READ_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_HOST_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
                       &from_host, 0, nullptr, 0, nullptr);
  gather.bind(commands, gather.written_set());
  gather.dispatch(commands);
  require(vkEndCommandBuffer(commands));

  const VkSemaphoreSubmitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, semaphore, 1,
                                   VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  const VkSemaphoreSubmitInfo signal{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, semaphore, 2,
                                     VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
  const VkCommandBufferSubmitInfo work{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, commands};
  const VkSubmitInfo2 batch{VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 1, &wait, 1, &work, 1, &signal};
  require(vkQueueSubmit2(gpu.queues[0], 1, &batch, VK_NULL_HANDLE));
  gather.set_fault(fault);
  const VkSemaphoreSignalInfo go{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, semaphore, 1};
  require(vkSignalSemaphore(gpu.device, &go));
  const VkSemaphoreWaitInfo done{
      VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &signal.value};
  require(vkWaitSemaphores(gpu.device, &done, UINT64_MAX));
  gather.print();
  require(vkDeviceWaitIdle(gpu.device));
}

void large_grid(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault, {.workgroups = 5000});
  gather.run(gather.written_set());
}

/// The process is killed as soon as it knows that the dispatch is done.
void killed(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  gather.run(gather.written_set());
  std::raise(SIGKILL);
}

/// The program never waits for its dispatch, and never ends.
void hangs(bool fault) {
  Gpu gpu({});
  Gather gather(gpu, fault);
  VkCommandBuffer commands = recorded(gather);
  const VkSubmitInfo batch{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  require(vkQueueSubmit(gpu.queues[0], 1, &batch, VK_NULL_HANDLE));
  while (true) pause();
}

void no_dispatch(bool /*fault*/) { const Gpu gpu({}); }

/// For tools/benchmarks/recording.sh: 2,000 submissions of 16 dispatches, each of which writes 4 MB.
void benchmark(bool reuse) {
  Gpu gpu({});
  Gather gather(gpu, false, {.workgroups = 16384, .on_device = true});
  VkDescriptorSet set = gather.written_set();
  VkCommandBuffer commands = gpu.begin();
  const char* turns = std::getenv("SUBMISSIONS");
  for (int turn = 0, end = turns != nullptr ? std::stoi(turns) : 2000; turn < end; ++turn) {
    const VkCommandBufferBeginInfo again{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    if (turn > 0 && !reuse) require(vkBeginCommandBuffer(commands, &again));
    if (turn == 0 || !reuse) {
      gather.bind(commands, set);
      for (int i = 0; i < 16; ++i) gather.dispatch(commands);
      require(vkEndCommandBuffer(commands));
    }
    gpu.run({commands});
  }
}

}  // namespace

std::vector<Scenario> submitting_scenarios() {
  return {{"indirect", indirect},
          {"base", base},
          {"produced", produced},
          {"secondary", secondary},
          {"reused", reused},
          {"simultaneous", simultaneous},
          {"rerecorded", rerecorded},
          {"threads", threads},
          {"timeline", timeline},
          {"large_grid", large_grid},
          {"killed", killed},
          {"hangs", hangs},
          {"no_dispatch", no_dispatch},
          {"benchmark", [](bool) { benchmark(false); }},
          {"benchmark_reused", [](bool) { benchmark(true); }}};
}

}  // namespace opgate::testing::host
