// interpreter_benchmark SHADER ELEMENTS GROUPS_X GROUPS_Y: runs a GLSL shader once on the interpreter, with
// f32 ones at binding 0 and an output of as many elements at binding 1. Prints the output's first element,
// the CPU seconds of the run, its steps, its findings, and the process's peak memory in kilobytes.
#include <fmt/format.h>
#include <sys/resource.h>

#include <ctime>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "backends/interpreter/interpreter_backend.hpp"
#include "ops/graph/registry.hpp"

int main(int argc, char** argv) try {
  using namespace opgate;
  if (argc != 5) throw std::runtime_error("usage: interpreter_benchmark SHADER ELEMENTS GROUPS_X GROUPS_Y");
  std::ifstream file(argv[1]);
  const auto code =
      std::make_shared<std::string>(std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>());
  Plan plan{.dispatches = {{.recorded = {.kernel = argv[1],
                                         .shader = {.path = argv[1], .code = code},
                                         .bindings = {Binding::input(0), Binding::output()}},
                            .live = {.workgroups = {std::stoll(argv[3]), std::stoll(argv[4]), 1}}}}};
  std::vector<float> values(std::stoull(argv[2]), 1);
  Graph graph;
  const Kernel kernel{.name = "benchmark", .plan = [&](const Request&) { return plan; }};
  const ValueId input = graph.add_input({.name = "x", .desc = {.shape = {std::ssize(values)}}});
  graph.add_output(graph.add_node(
      {.op = &find_op("clone"), .inputs = {input}, .kernel = {.user = std::make_shared<Kernel>(kernel)}})[0]);
  const auto backend = interpreter::make_interpreter_backend(interpreter::find_device(""));
  const auto executable = backend->prepare(graph, {});
  executable->write(0, std::as_bytes(std::span(values)));
  const std::clock_t start = std::clock();
  executable->run();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  executable->read(1, std::as_writable_bytes(std::span(values)));
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{} {:.5f} {} {} {}\n", values.at(0), seconds, executable->inspection()->steps,
             executable->inspection()->findings.size(), usage.ru_maxrss);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
