#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "backends/inspection.hpp"
#include "backends/interpreter/checks/memory.hpp"
#include "backends/interpreter/code/program.hpp"

namespace opgate::interpreter {

/// An instruction, as one invocation ran it.
struct Spot {
  const Program* program = nullptr;
  uint32_t site = 0;
  std::array<uint32_t, 3> workgroup{};
  std::array<uint32_t, 3> local{};
};

/// "invocation (3, 0, 0) of workgroup (1, 0, 0)"
std::string invocation_of(const Spot& spot);
SourcePlace place_of(const Program& program, uint32_t site);

/// One place of a finding, with what happened there.
struct Step {
  Spot spot;
  std::string note;
};

/// Collects what is found while dispatches run, and remembers where each undefined value came from. It must
/// see all the dispatches that share memory, because undefined values pass from one to the next.
class Inspector {
 public:
  /// `device` is the name that findings carry.
  explicit Inspector(std::string device = {});

  Inspection& inspection() { return inspection_; }
  const Inspection& inspection() const { return inspection_; }
  /// Forgets the findings, the steps and the coverage, but not the origins.
  void restart();
  /// Keeps a program alive for as long as origins may point into it.
  void retain(const std::shared_ptr<const Program>& program) { programs_.insert(program); }

  /// A value that has no place yet, such as that of a variable which nothing has read.
  OriginId unset(Cause cause, const std::string& variable);
  OriginId made(Cause cause, const std::string& variable, const Spot& spot);
  bool has_place(OriginId origin) const { return origins_[origin].made.program != nullptr; }
  /// The same value, with the place where it is first read, and the name that it is read by if that is given.
  OriginId first_read(OriginId origin, const Spot& spot, const std::string& variable = {});
  /// The same value, with the place where it was last stored to a buffer or an image.
  OriginId stored(OriginId origin, const Spot& spot);
  /// Whether the shader itself should have set it. Other undefined values are expected in lanes whose results
  /// nobody uses, so they count only if they reach an output.
  bool is_unset(OriginId origin) const { return origins_[origin].cause <= Cause::unset_tensor; }

  /// False if this was asked before. It lets a caller skip the cost of describing a finding again.
  bool first_time(FindingKind kind, const Program* program, uint32_t site, uint32_t other = 0);
  /// Findings of one kind on the same lines and variable count as one. The first stays, unless it is `mild`.
  void report(FindingKind kind, std::string message, std::string variable, std::span<const Step> steps,
              bool mild = false);
  /// An undefined value reached something, such as "an address", where it always matters.
  void report_use(OriginId origin, const Spot& spot, std::string_view what);
  /// Reports the undefined values that shaders stored in an output. The memory holds blocks of one or
  /// more elements. `addresses` gives each block's index in it, or is empty if the blocks fill it in order.
  void check_output(size_t output, const Memory& memory, size_t block_bytes, int64_t block_elements = 1,
                    std::span<const int64_t> addresses = {});

 private:
  struct Origin {
    Cause cause = Cause::unset_variable;
    std::string variable;
    Spot made;
    Spot stored;
  };
  struct Known {
    size_t index = 0;
    bool mild = false;
  };

  OriginId intern(Origin origin, OriginId fallback);
  Finding describe(FindingKind kind, std::string message, std::string variable,
                   std::span<const Step> steps) const;
  /// The finding of an origin, and whether it is new.
  std::pair<TracedFinding*, bool> report_origin(const Origin& origin, const Spot& arrival,
                                                const std::string& what);

  std::string device_;
  Inspection inspection_;
  std::set<std::shared_ptr<const Program>> programs_;
  std::vector<Origin> origins_;
  std::map<std::tuple<Cause, std::string, const Program*, uint32_t, const Program*, uint32_t>, OriginId>
      origin_ids_;
  std::set<std::tuple<FindingKind, const Program*, uint32_t, uint32_t>> asked_;
  std::map<std::string, Known> known_;
};

}  // namespace opgate::interpreter
