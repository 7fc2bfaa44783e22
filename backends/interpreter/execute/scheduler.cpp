// Decides which lanes run which block next.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/interpreter/execute/machine.hpp"

namespace opgate::interpreter {
namespace {

/// Turns of loops with an atomic or a coherent load, after which other subgroups get to run.
constexpr uint32_t kPollsBeforeSleep = 256;

}  // namespace

void Machine::activate(const Mask& lanes) {
  active_.set(lanes);
  rows_.begin = active_.begin();
  rows_.end = active_.end();
  rows_.active = active_.list();
  all_active_ = (lanes | finished_) == all_lanes_;
}

void Machine::add_waiting(std::vector<Waiting>& list, uint32_t block, const Mask& lanes) {
  auto at = list.end();
  while (at != list.begin() && (at - 1)->block <= block) --at;
  if (at != list.end() && at->block == block) {
    at->lanes = at->lanes | lanes;
  } else {
    list.insert(at, {block, lanes});
  }
}

void Machine::run_workgroup() {
  int64_t& steps = inspector_.inspection().steps;
  finished_ = {};
  has_slept_ = false;
  polls_ = 0;
  activate(all_lanes_);
  for (uint32_t index = 0; index != kNone;) {
    const Block& block = program_.blocks[index];
    if (block.starts_with_barrier && rows_.active.size() != local_ids_.size()) {
      // Lanes that have slept may be on their way. Without those, all that will ever come are here.
      if (has_slept_ && !(waiting_.empty() && sleeping_.empty() &&
                          (at_barrier_.empty() || at_barrier_.back().block != index))) {
        add_waiting(at_barrier_, index, active_.mask());
        index = next_block();
        continue;
      }
      report_divergent_barrier(block);
    }
    if (!doubts_.empty()) settle_doubts(index);
    steps += int64_t{block.cost} * std::max<int64_t>(std::ssize(rows_.active), 16);
    if (steps > step_limit_) stop(index);
    visits_[index] |= kRan;
    for (const Instruction& instruction : block.instructions) execute(instruction);
    index = leave_block(index);
  }
}

uint32_t Machine::next_block() {
  if (waiting_.empty()) waiting_.swap(sleeping_);
  std::vector<Waiting>& list = waiting_.empty() ? at_barrier_ : waiting_;
  if (list.empty()) return kNone;
  const uint32_t block = list.back().block;
  activate(list.back().lanes);
  list.pop_back();
  return block;
}

/// Takes all the active lanes along one edge, and gives the block to run next.
uint32_t Machine::follow(uint32_t from, uint32_t to) {
  turns_[to] = to <= from ? turns_[to] + 1 : 0;
  if (to <= from && std::exchange(polled_, false) && ++polls_ > kPollsBeforeSleep && let_others_run(to))
    return next_block();
  if (waiting_.empty() || to < waiting_.back().block) return to;
  add_waiting(waiting_, to, active_.mask());
  return next_block();
}

uint32_t Machine::leave_block(uint32_t index) {
  const Block& block = program_.blocks[index];
  if (block.exit == Block::Exit::jump) return follow(index, block.targets[0]);
  if (block.exit != Block::Exit::branch) {
    if (block.exit == Block::Exit::unreachable &&
        inspector_.first_time(FindingKind::undefined, &program_, block.site)) {
      const Step step{spot(block.site, rows_.active[0]), "reached here"};
      inspector_.report(FindingKind::undefined,
                        "an invocation reaches code that the shader declares unreachable", "", {&step, 1});
    }
    if (!doubts_.empty()) settle_doubts(kNone);
    finished_ = finished_ | active_.mask();
    return next_block();
  }
  if (has_undefined(block.condition)) check_condition(index);
  const uint32_t* condition = rows_[block.condition];
  const uint32_t exits = active_.any(condition, [](uint32_t value) { return 2 - (value & 1); });
  visits_[index] |= exits * kTookExit;
  if (exits != 3) return follow(index, block.targets[exits - 1]);

  const Mask taken = active_.where(condition);
  splits_[index] = {inspector_.inspection().steps, active_.mask()};
  const std::array<Mask, 2> sides{taken, active_.mask().without(taken)};
  const size_t later = block.targets[0] > block.targets[1] ? 0 : 1;
  turns_[block.targets[later]] = 0;
  add_waiting(waiting_, block.targets[later], sides[later]);
  activate(sides[1 - later]);
  return follow(index, block.targets[1 - later]);
}

/// Subgroups run independently on a real device, so one may wait in a loop for another. This puts the
/// subgroups of the active lanes to sleep, if there is any other to run.
bool Machine::let_others_run(uint32_t block) {
  polls_ = 0;
  Mask busy;
  for (Lanes rest = rows_.active; !rest.empty();) {
    const uint32_t first = take_cluster(rest, subgroup_size_)[0] / subgroup_size_ * subgroup_size_;
    for (uint32_t lane = first; lane < first + subgroup_size_; ++lane) busy.add(lane);
  }
  const auto is_other = [&](const Waiting& each) { return !each.lanes.without(busy).empty(); };
  if (std::ranges::none_of(waiting_, is_other) && sleeping_.empty()) return false;
  add_waiting(waiting_, block, active_.mask());
  std::vector<Waiting> earlier = std::exchange(sleeping_, {});
  for (const Waiting& each : std::exchange(waiting_, {})) {
    if (!(each.lanes & busy).empty()) add_waiting(sleeping_, each.block, each.lanes & busy);
    if (is_other(each)) add_waiting(waiting_, each.block, each.lanes.without(busy));
  }
  // Those that slept before wake only when all the others have had their turn.
  std::vector<Waiting>& list = waiting_.empty() ? waiting_ : sleeping_;
  for (const Waiting& each : earlier) add_waiting(list, each.block, each.lanes);
  has_slept_ = true;
  return true;
}

void Machine::report_divergent_barrier(const Block& block) {
  const uint32_t site = block.instructions.front().site;
  if (!inspector_.first_time(FindingKind::divergent_barrier, &program_, site)) return;
  const uint32_t missing = all_lanes_.without(active_.mask()).first();
  const Spot present = spot(site, rows_.active[0]);
  const auto split = std::ranges::max_element(
      splits_, {}, [&](const Split& each) { return each.lanes.has(missing) ? each.step : -1; });
  const Spot absent = spot(program_.blocks[split - splits_.begin()].site, missing);
  // One branch is one bug, however many barriers come after it.
  if (!inspector_.first_time(FindingKind::divergent_barrier, &program_, kNone, absent.site)) return;
  const std::array<Step, 2> steps{
      {{present, fmt::format("{} waits here", invocation_of(present))},
       {absent, fmt::format("{} took another path here", invocation_of(absent))}}};
  inspector_.report(FindingKind::divergent_barrier,
                    fmt::format("only {} of the workgroup's {} invocations reach this barrier together",
                                rows_.active.size(), local_ids_.size()),
                    "", steps);
}

void Machine::stop(uint32_t block) {
  if (inspector_.inspection().steps > launch_.step_budget)
    throw OverBudget("the interpreter's budget of steps is used up");
  // Of the loops around the block, the one that has turned most often since it was entered.
  uint32_t loop = kNone;
  for (uint32_t last = block; last < program_.blocks.size(); ++last) {
    for (const uint32_t first : program_.blocks[last].targets) {
      if (first <= block && (loop == kNone || turns_[first] > turns_[loop])) loop = first;
    }
  }
  const bool known = loop != kNone && program_.blocks[loop].loop_site != kNone;
  const uint32_t site = known ? program_.blocks[loop].loop_site : program_.blocks[block].site;
  SourcePlace place = place_of(program_, site);
  const std::string where = place.line != 0 ? fmt::format("{}:{}", place.file, place.line)
                                            : fmt::format("{}, at `{}`", place.file, place.instruction);
  throw EndlessLoop(fmt::format("{}: this loop seems to be endless: {} is still in it after {} turns", where,
                                invocation_of(spot(site, rows_.active[0])), known ? turns_[loop] : 0),
                    std::move(place));
}

}  // namespace opgate::interpreter
