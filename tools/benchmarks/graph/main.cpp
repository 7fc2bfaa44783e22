// What the runtime itself costs: per node as a graph grows, and per case.

#include <benchmark/benchmark.h>

#include <functional>
#include <utility>

#include "backends/include/opgate/opgate.hpp"

namespace {

using opgate::runtime::Context;
using opgate::runtime::Graph;
using opgate::runtime::Value;

/// Adds that each read the two results before, so that lives overlap and every node needs a barrier.
struct Ladder {
  Ladder(const Context& context, int64_t nodes, const std::string& layout)
      : graph(context), input(graph.input({{8, 8}, "f32", layout})), output(input) {
    Value earlier = input;
    for (int64_t node = 0; node < nodes; ++node) {
      earlier = std::exchange(output, graph.call("add", {output, earlier}, {.layout = layout}));
    }
    graph.output(output);
    graph.prepare();
  }

  void run() const {
    graph.write(input, std::vector<float>(64));
    graph.run();
    benchmark::DoNotOptimize(graph.read<float>(output));
  }

  Graph graph;
  Value input;
  Value output;
};

using Step = std::function<void(const Ladder& prepared, int64_t nodes)>;

auto* measure(const std::string& name, const Context& context, const std::string& layout, const Step& step) {
  const std::string title = name + "/" + layout;
  const char* characters = title.c_str();  // Older versions take nothing else.
  return benchmark::RegisterBenchmark(characters,
                                      [&context, layout, step](benchmark::State& state) {
                                        const Ladder ladder(context, state.range(0), layout);
                                        ladder.run();
                                        for ([[maybe_unused]] auto turn : state) step(ladder, state.range(0));
                                        state.SetComplexityN(state.range(0));
                                      })
      ->MeasureProcessCPUTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Context context;
  benchmark::AddCustomContext("device", context.device_name());
  for (const std::string layout : {"contiguous", "texture_channels"}) {
    const Step prepare = [&context, layout](const Ladder&, int64_t nodes) { Ladder(context, nodes, layout); };
    const Step run = [](const Ladder& ladder, int64_t) { ladder.run(); };
    const Step whole = [&context, layout](const Ladder&, int64_t nodes) {
      Ladder(context, nodes, layout).run();
    };
    for (auto* each : {measure("prepare", context, layout, prepare), measure("run", context, layout, run)}) {
      each->Arg(200)->Arg(500)->Arg(1000)->Arg(2000)->Complexity(benchmark::oN);
    }
    measure("one_case", context, layout, whole)->Arg(1);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
