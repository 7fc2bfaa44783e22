// Changes modules at random, and runs those that are still valid. None may crash the interpreter or, under
// the sanitizers, make it touch other memory. OPGATE_FUZZ_MODULES sets how many are run.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <spirv-tools/libspirv.hpp>

#include "backends/shader/compile.hpp"
#include "backends/shader/module.hpp"
#include "backends/shader/reflect.hpp"
#include "support/error.hpp"
#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using Words = std::vector<uint32_t>;

std::vector<Words> seed_modules() {
  std::vector<std::string> sources{
      kernel(R"(uint own[5] = {1, 2, 3, 4, x[t]}; const uint table[3] = {7, 8, 9};
        tile[t / 8][t % 8] = uint16_t(x[t]); barrier();
        for (uint i = 0; i < size; ++i) { own[i] += tile[i][t % 8] << table[t % 3]; if (own[i] > 900) break; }
        switch (t % 4) { case 0: own[1] = step(own[2], t); case 1: own[t % 5] /= 3; break; default: return; }
        y[t] = own[t % 5] + uint(uint64_t(t) * 77 >> 3) + bitfieldExtract(t, 2, 3) + x.length();)",
             "layout(constant_id = 0) const uint size = 4; shared uint16_t tile[size * 2][8];\n"
             "uint step(inout uint a, uint b) { while (a > b) { a /= 2; if (a == 3) return b; } return a; }",
             "uint"),
      kernel(R"(if (t == 0) count = 0; barrier();
        uint old = atomicAdd(count, x[t]); atomicCompSwap(y[t % 4], old, t); memoryBarrier();
        if (t % 3 == 0) old = subgroupShuffle(old, t % 5) + subgroupClusteredMax(t, 4) + subgroupBallotFindLSB(subgroupBallot(old > 9));
        subgroupBarrier(); while (atomicExchange(count, 0u) == 5) {}
        y[t] = subgroupInclusiveAdd(old) + subgroupBroadcast(t, 1) + uint(subgroupMin(int8_t(t)));)",
             "shared uint count;", "uint"),
      kernel(R"(Item item = items[t % 2]; ivec3 at = ivec3(t % 4, 0, 0);
        vec4 v = imageLoad(picture, at) + textureLod(sampled, vec3(x[t]), 0) + texelFetch(sampled, at + 1, 0);
        v.xy += item.m * item.v[t % 2].xyz; v[t % 4] = float(float16_t(pow(v.x, 2.5)) * 3.0hf) + float(sqrt(double(v.y)));
        int e; v.z = frexp(v.w, e) + Floats(address + 4 * t).at[e & 1]; imageStore(picture, at, v);
        y[t] = dot(v, normalize(v)) + int(v.x) + unpackHalf2x16(packUnorm4x8(v)).y + imageSize(picture).x;)",
             R"(
        #extension GL_EXT_buffer_reference : require
        struct Item { mat3x2 m; vec4 v[2]; };
        layout(binding = 0, row_major) buffer Items { Item items[]; };
        layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
        layout(push_constant) uniform P { uint64_t address; };
        layout(binding = 2, rgba16f) uniform image3D picture; layout(binding = 3) uniform sampler3D sampled;)")};
  if (shader::compiles_matrices()) {
    sources.push_back(kernel(
        R"(coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a; coopmat<float16_t, gl_ScopeSubgroup, 16, 8, gl_MatrixUseB> b;
      coopmat<float, gl_ScopeSubgroup, 16, 8, gl_MatrixUseAccumulator> c;
      coopMatLoad(a, x, 0, 8, 0); coopMatLoad(b, x, 4, 8, 1); coopMatLoad(c, x, 0, 8, 0);
      c = coopMatMulAdd(a, b, c) * 2.0; c[t % c.length()] += 1; coopMatStore(c, y, gl_SubgroupID * 128, 8, 0);)",
        "#extension GL_KHR_cooperative_matrix : require"));
  }
  std::vector<Words> modules;
  modules.reserve(sources.size());
  for (const std::string& source : sources)
    modules.push_back(shader::compile(glsl_dispatch(source, {}).recorded.shader).words);
  return modules;
}

/// One change that has a fair chance of leaving the module valid.
void mutate_module(Words& words, std::mt19937& random) {
  constexpr std::array<uint32_t, 14> kNumbers{0,  1,  2,    3,     5,          8,          16,
                                              31, 64, 1024, 65536, 0x7fffffff, 0x80000000, 0xffffffff};
  const Words before = words;
  const shader::Module module(before);
  const auto any = [&]() -> const shader::Instruction& {
    return module.instructions()[random() % module.instructions().size()];
  };
  const shader::Instruction& victim = any();
  if (victim.operands.empty()) return;
  uint32_t& operand = words[victim.offset + 1 + random() % victim.operands.size()];
  const auto like = [&](const auto& suits) -> const shader::Instruction& {
    for (int tries = 0; tries < 100; ++tries) {
      if (const shader::Instruction& other = any(); suits(other)) return other;
    }
    return victim;
  };
  const uint32_t choice = random() % 8;
  if (choice < 3 && std::ranges::count(victim.ids, operand) > 0) {
    const uint32_t type = module.definition(operand).type;
    operand =
        like([&](const auto& other) {
          return other.result != 0 && other.offset < victim.offset && (other.type == type || choice == 0);
        }).result;
  } else if (choice == 3) {
    words[victim.offset] += random() % 9 - 4;  // Neighbouring opcodes often take the same operands.
  } else if (choice == 4 && victim.result == 0) {
    const auto start = words.begin() + static_cast<ptrdiff_t>(victim.offset);
    words.erase(start, start + 1 + std::ssize(victim.operands));
  } else {
    const shader::Instruction& literal = like([](const auto& other) {
      return other.opcode == spv::Op::OpConstant || other.opcode == spv::Op::OpSpecConstant ||
             other.opcode == spv::Op::OpMemberDecorate || other.opcode == spv::Op::OpDecorate ||
             other.opcode == spv::Op::OpExecutionMode || other.opcode == spv::Op::OpExtInst;
    });
    const bool extended = literal.opcode == spv::Op::OpExtInst;
    words[literal.offset + (extended ? 4 : literal.operands.size())] =
        extended ? random() % 82 : kNumbers[random() % kNumbers.size()];
  }
}

/// Gives whether the module ran to its end.
bool run_mutant(const Words& words, const interpreter::SimulatedDevice& device, Robustness robust) {
  Plan plan{.scratch = {desc_of({14}, "texture_width", DType::f16)},
            .dispatches = {glsl_dispatch(
                "",
                {Binding::input(0), Binding::output(), Binding::scratch(0, Access::read_write),
                 Binding::scratch(0, Access::read)},
                {2, 1, 1})},
            .contract = {.robust = robust}};
  Dispatch::Recorded& recorded = plan.dispatches[0].recorded;
  recorded.shader = {
      .path = "mutant.spv",
      .code = std::make_shared<std::string>(reinterpret_cast<const char*>(words.data()), 4 * words.size())};
  const auto backend = interpreter::make_interpreter_backend(device);
  backend->set_step_budget(2'000'000);
  try {
    if (shader::reflect({words, "main"}).push_constants)
      recorded.push_constants = {{.type = DType::u64, .address = BufferAddress{0}}};
    const Graph graph = graph_of(plan, {desc_of({1022}, "contiguous", DType::u8)}, desc_of({256}));
    const auto executable = backend->prepare(graph, {});
    put(*executable, graph, 0, [] {
      std::vector<double> bytes(1022);
      for (size_t at = 0; at < bytes.size(); at += 4) bytes[at] = static_cast<double>(at % 61);
      return bytes;
    }());
    executable->run();
    return true;
  } catch (const Unsupported&) {
    return false;
  } catch (const Error&) {
    return false;
  } catch (const OverBudget&) {
    return false;
  }
}

TEST(Fuzz, NoValidModuleBreaksTheInterpreter) {
  const char* setting = std::getenv("OPGATE_FUZZ_MODULES");
  const int wanted = setting != nullptr ? std::stoi(setting) : 100;
  const std::vector<Words> seeds = seed_modules();
  const std::span<const interpreter::SimulatedDevice> devices = interpreter::simulated_devices();
  const spvtools::SpirvTools validator(SPV_ENV_VULKAN_1_3);
  std::mt19937 random(1);
  std::vector<Words> modules = seeds;
  int finished = 0;
  for (int count = 0; count < wanted;) {
    // Changes pile up on each seed, until it now and then starts afresh.
    const size_t which = random() % seeds.size();
    Words mutant = random() % 40 == 0 ? seeds[which] : modules[which];
    const Words before = mutant;
    mutate_module(mutant, random);
    if (mutant == before || !validator.Validate(mutant)) continue;
    SCOPED_TRACE(count++);
    const interpreter::SimulatedDevice& device = devices[random() % devices.size()];
    if (!run_mutant(mutant, device, static_cast<Robustness>(random() % 3))) continue;
    ++finished;
    modules[which] = std::move(mutant);
  }
  RecordProperty("finished", finished);
  EXPECT_GT(finished, wanted / 2);
}

}  // namespace
}  // namespace opgate::testing
