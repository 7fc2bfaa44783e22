#include "tests/helpers/interpret.hpp"

namespace opgate::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

const std::string kSlots = "shared float slot[64];";

TEST(Races, AReadOfAnotherInvocationsWriteNeedsABarrier) {
  const auto exchange = [](const std::string& between) {
    return interpret(
        {kernel("slot[t] = x[t];  // write\n" + between + "\ny[t] = slot[63 - t];  // read", kSlots)});
  };
  const Interpreted racy = exchange("memoryBarrierShared();");
  EXPECT_THAT(racy.findings(), ElementsAre("race: read, write"));
  EXPECT_EQ(racy.finding().variable, "slot");
  EXPECT_EQ(racy.finding().places[0].file, "mine.comp");
  EXPECT_THAT(racy.finding().message, HasSubstr("another subgroup"));
  EXPECT_EQ(racy.finding().places[0].note, "read here by invocation (0, 0, 0) of workgroup (0, 0, 0)");
  EXPECT_EQ(racy.finding().places[1].note, "written here by invocation (63, 0, 0) of workgroup (0, 0, 0)");
  EXPECT_THAT(exchange("subgroupBarrier();").findings(), ElementsAre("race: read, write"));
  const Interpreted ordered = exchange("barrier();");
  EXPECT_THAT(ordered.findings(), IsEmpty());
  EXPECT_EQ(ordered.y, ramp(64, 63, -1));
}

TEST(Races, LanesOfOneSubgroupNeedASubgroupBarrier) {
  const auto swap = [](const std::string& between) {
    return findings_of("slot[t] = x[t];  // write\n" + between + "\ny[t] = slot[t ^ 1];  // read", kSlots);
  };
  EXPECT_THAT(swap(""), ElementsAre("race: read, write"));
  EXPECT_THAT(swap("subgroupMemoryBarrierShared();"), ElementsAre("race: read, write"));
  EXPECT_THAT(swap("subgroupBarrier();"), IsEmpty());
}

TEST(Races, AWriteRacesWithAnyEarlierReader) {
  const std::string start = "slot[t] = x[t]; barrier();\ny[t] = slot[5];  // read\n";
  // The writer is the first reader, the last, or in the only subgroup that has synchronised.
  EXPECT_THAT(findings_of(start + "if (t == 0) slot[5] = 1;  // write", kSlots),
              ElementsAre("race: write, read"));
  EXPECT_THAT(findings_of(start + "if (t == 63) slot[5] = 1;  // write", kSlots),
              ElementsAre("race: write, read"));
  EXPECT_THAT(findings_of(start + "subgroupBarrier(); if (t == 40) slot[5] = 1;  // write", kSlots),
              ElementsAre("race: write, read"));
  EXPECT_THAT(findings_of(start + "barrier(); if (t == 0) slot[5] = 1;", kSlots), IsEmpty());
}

TEST(Races, AReadIsCompleteOnceItsValueIsInASubgroupOperation) {
  EXPECT_THAT(findings_of(R"(slot[t] = x[t]; barrier();
    if (gl_SubgroupID == 0) { float s = subgroupAdd(slot[t]); if (t == 1) slot[0] = s; }
    barrier(); y[t] = slot[0];)",
                          kSlots),
              IsEmpty());
}

TEST(Races, SaysWhenBothWroteTheSameValue) {
  EXPECT_THAT(interpret({kernel("y[0] = 1;")}).finding().message, HasSubstr("both wrote the same value"));
  EXPECT_THAT(interpret({kernel("y[0] = t < 60 ? 1 : 2;")}).finding().message, Not(HasSubstr("same value")));
}

TEST(Races, WorkgroupsAreNotOrderedByBarriers) {
  const Interpreted outcome =
      interpret({kernel("memoryBarrier(); barrier(); y[t] = gl_WorkGroupID.x;  // write"), 2});
  EXPECT_THAT(outcome.findings(), ElementsAre("race: write, write"));
  EXPECT_THAT(outcome.finding().message, HasSubstr("another workgroup"));
  // Each workgroup has shared memory of its own.
  EXPECT_THAT(findings_of("slot[t] = 1; barrier(); if (t == 0) y[gl_WorkGroupID.x] = slot[9];", kSlots, 3),
              IsEmpty());
}

TEST(Races, ABarrierOrdersBufferWritesOnlyWithAMemoryBarrier) {
  const auto exchange = [](const std::string& between) {
    return interpret({kernel("x[t] = t;  // write\n" + between + "\ny[t] = x[63 - t];  // read")});
  };
  EXPECT_THAT(exchange("barrier();").finding().message, HasSubstr("memoryBarrierBuffer()"));
  EXPECT_THAT(exchange("barrier(); memoryBarrierBuffer();").findings(), ElementsAre("race: read, write"));
  EXPECT_THAT(exchange("memoryBarrierBuffer(); barrier();").findings(), IsEmpty());
  EXPECT_THAT(exchange("groupMemoryBarrier(); barrier();").findings(), IsEmpty());
  EXPECT_THAT(exchange("controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, "
                       "gl_SemanticsAcquireRelease);")
                  .findings(),
              IsEmpty());
  // Work in place: read, wait, overwrite.
  EXPECT_THAT(findings_of("float v = x[63 - t]; barrier(); x[t] = v; y[t] = v;"), IsEmpty());
}

TEST(Races, NeighboursInOneWordDoNotRace) {
  const TensorDesc bytes = desc_of({64}, "contiguous", DType::u8);
  const Interpreted outcome = interpret({.source = kernel("small[t] = x[t]; barrier(); y[t] = small[63 - t];",
                                                          "shared uint8_t small[64];", "uint8_t"),
                                         .input = bytes,
                                         .output = bytes});
  EXPECT_THAT(outcome.findings(), IsEmpty());
  EXPECT_EQ(outcome.y, ramp(64, 63, -1));
  EXPECT_THAT(findings_of("v[t / 4][t % 4] = x[t]; barrier(); y[t] = v[t / 4].x;", "shared vec4 v[16];"),
              IsEmpty());
  // Changing one half of a word by reading and writing all of it does race.
  EXPECT_THAT(findings_of("if (t < 32) w[t] = 0; barrier();\nw[t / 2] |= t << 16 * (t % 2);  // update",
                          "shared uint w[32];"),
              ElementsAre("race: update, update"));
}

TEST(Races, TwoViewsOfOneMemoryAreCompared) {
  const std::string blocks =
      "#extension GL_EXT_shared_memory_block : require\nshared A { uint words[64]; }; shared B { uint8_t "
      "bytes[256]; };";
  const auto view = [&](const std::string& between) {
    return interpret({kernel(
        "words[t] = t << 8;  // word\n" + between + "\ny[t] = bytes[4 * (63 - t) + 1];  // byte", blocks)});
  };
  EXPECT_THAT(view("").findings(), ElementsAre("race: byte, word"));
  EXPECT_THAT(view("barrier();").findings(), IsEmpty());
  EXPECT_EQ(view("barrier();").y, ramp(64, 63, -1));
  const Interpreted twice = interpret(
      {.source = kernel("y[t] = 1;  // write\nx[t] = again[63 - t];  // read",
                        "layout(binding = 2) readonly buffer Z { float again[]; };"),
       .adjust = [](Plan& plan) { plan.dispatches[0].recorded.bindings.push_back(Binding::output()); }});
  EXPECT_THAT(twice.findings(), ElementsAre("race: read, write"));
}

TEST(Races, AtomicsRaceOnlyWithPlainAccessesOrWithTooNarrowAScope) {
  const std::string total = "shared uint total;";
  const Interpreted counted = interpret(
      {kernel("if (t == 0) total = 0; barrier(); atomicAdd(total, t); barrier(); y[t] = total;", total)});
  EXPECT_THAT(counted.findings(), IsEmpty());
  EXPECT_EQ(counted.y[7], 2016);
  EXPECT_THAT(findings_of("if (t == 0) total = 0;  // clear\natomicAdd(total, t);  // add", total),
              ElementsAre("race: add, clear"));
  EXPECT_THAT(findings_of("if (t == 0) total = 0; barrier();\natomicAdd(total, t);  // add\nif (t == 63) "
                          "y[0] = total;  // read",
                          total),
              ElementsAre("race: read, add"));
  EXPECT_THAT(findings_of("atomicAdd(x[0], 1.0);", "", 3), IsEmpty());
  EXPECT_THAT(interpret({kernel("atomicAdd(x[0], 1.0, gl_ScopeWorkgroup, 0, 0);"), 2}).finding().message,
              HasSubstr("scope"));
}

TEST(Races, TheFirstGuessOfACompareAndSwapLoopMayBeAPlainRead) {
  const TensorDesc words = desc_of({64}, "contiguous", DType::u32);
  const Interpreted outcome = interpret({.source = kernel(R"(uint old = x[0], guess;
    do { guess = old; old = atomicCompSwap(x[0], guess, guess + t); } while (old != guess);
    memoryBarrierBuffer(); barrier(); y[t] = x[0];)",
                                                          "", "uint"),
                                         .input = words,
                                         .output = words});
  EXPECT_THAT(outcome.findings(), IsEmpty());
  EXPECT_EQ(outcome.y[0], 2016);
}

/// Each workgroup stores a part, and the one that takes the last ticket adds them up and resets the counter,
/// which is the input's first element.
Interpreted last_ticket(const std::string& qualifier, const std::string& before, const std::string& after,
                        const std::string& device = "") {
  const std::string declarations = "layout(binding = 2) " + qualifier +
                                   " buffer P { float part[]; };\n"
                                   "layout(binding = 3) coherent buffer C { uint count; }; shared bool last;";
  const std::string body = "if (t == 5) part[gl_WorkGroupID.x] = x[1 + gl_WorkGroupID.x];  // store\n" +
                           before + R"(
    if (t == 0) last = atomicAdd(count, 1) == 3;
    barrier();
    if (!last) return;)" + after +
                           R"(
    if (t == 0) count = 0;
    y[t] = part[t % 4];  // load)";
  return interpret(
      {.source = kernel(body, declarations), .groups = 4, .device = device, .adjust = [](Plan& plan) {
         plan.scratch = {desc_of({4})};
         plan.dispatches[0].recorded.bindings.push_back(Binding::scratch(0, Access::read_write));
         plan.dispatches[0].recorded.bindings.push_back(Binding::input(0));
       }});
}

TEST(Races, AReleaseAndAnAcquireOrderWorkgroups) {
  const std::string release = "memoryBarrierBuffer(); barrier();";
  const std::string acquire = "memoryBarrierBuffer();";
  for (const char* device : {"base", "reverse-order", "subgroup-4"}) {
    const Interpreted outcome = last_ticket("coherent", release, acquire, device);
    EXPECT_THAT(outcome.findings(), IsEmpty()) << device;
    EXPECT_EQ(outcome.y[6], 3);
  }
  EXPECT_THAT(last_ticket("coherent", "barrier();", acquire).findings(), ElementsAre("race: load, store"));
  EXPECT_THAT(last_ticket("coherent", "groupMemoryBarrier(); barrier();", acquire).findings(),
              ElementsAre("race: load, store"));
  EXPECT_THAT(last_ticket("coherent", "memoryBarrierBuffer();", acquire).findings(),
              ElementsAre("race: load, store"));
  EXPECT_THAT(last_ticket("coherent", release, "").findings(), ElementsAre("race: load, store"));
  EXPECT_THAT(last_ticket("", release, acquire).finding().message, HasSubstr("coherent"));
}

TEST(Races, SubgroupsThatShareALockTakeTurns) {
  const auto locked = [](const std::string& acquire, const std::string& release) {
    return interpret({.source = kernel(R"(if (t == 0) { lock = 0; total = 0; }
      barrier();
      if (subgroupElect()) {
        while (atomicCompSwap(lock, 0u, 1u) != 0) {})" +
                                           acquire + "\ntotal += 1;  // add\n" + release + R"(
        atomicExchange(lock, 0u);
      }
      barrier(); y[t] = total;)",
                                       "shared uint lock; shared float total;"),
                      .device = "subgroup-8"});
  };
  const Interpreted outcome = locked("memoryBarrierShared();", "memoryBarrierShared();");
  EXPECT_THAT(outcome.findings(), IsEmpty());
  EXPECT_EQ(outcome.y[63], 8);
  EXPECT_THAT(locked("", "").findings(), ElementsAre("race: add, add"));
}

TEST(Races, ImagesAreCheckedByTexel) {
  const auto store = [](const std::string& column) {
    return interpret(
               {.source = "layout(local_size_x = 16) in; layout(binding = 1, rgba32f) uniform image3D y;\n"
                          "void main() { uint t = gl_LocalInvocationIndex; imageStore(y, ivec3(" +
                          column + ", 0, 0), vec4(t)); }  // store",
                .output = desc_of({64}, "texture_width")})
        .findings();
  };
  EXPECT_THAT(store("t"), IsEmpty());
  EXPECT_THAT(store("t / 2"), ElementsAre("race: store, store"));
}

TEST(Barriers, AllInvocationsMustReachThem) {
  const Interpreted early =
      interpret({kernel("if (t >= 60) return;  // leave\nbarrier();  // wait\ny[t] = 1;")});
  EXPECT_THAT(early.findings(), ElementsAre("divergent_barrier: wait, leave"));
  EXPECT_THAT(early.finding().message, HasSubstr("only 60 of the workgroup's 64"));
  EXPECT_THAT(findings_of("for (uint i = t; i < 100; i += 64)  // loop\n barrier();  // wait"),
              ElementsAre("divergent_barrier: wait, loop"));
  EXPECT_THAT(findings_of("if (t < 32)  // part\n wait();  // one\nelse\n wait();",
                          "void wait() { barrier(); }  // wait"),
              ElementsAre(HasSubstr("divergent_barrier: wait, part")));
}

TEST(Barriers, OneBranchIsOneFinding) {
  EXPECT_THAT(findings_of("if (t >= 60) return;  // leave\nbarrier();  // first\nbarrier();\ny[t] = 1;"),
              ElementsAre("divergent_barrier: first, leave"));
  EXPECT_THAT(
      findings_of("if (t < 9)  // low\nbarrier();  // first\nif (t > 9)  // high\nbarrier();  // second"),
      ElementsAre("divergent_barrier: first, low", "divergent_barrier: second, high"));
}

TEST(Barriers, LanesReconvergeAfterDivergentCode) {
  EXPECT_THAT(
      findings_of(R"(float s = 0;
    for (uint i = 0; i < 8; ++i) {
      for (uint j = 0; j < t; ++j) { if (j == i) break; if (j % 2 == 0) continue; s += 1; }
      switch (t % 3) { case 0: s += 1; case 1: s += half_of(t); break; default: s = 0; }
      barrier();
    }
    if (gl_WorkGroupID.x == 1) return;
    barrier(); y[t] = s;)",
                  "float half_of(uint n) { for (uint i = 0; ; ++i) { if (2 * i >= n) return i; } }", 2),
      IsEmpty());
}

}  // namespace
}  // namespace opgate::testing
