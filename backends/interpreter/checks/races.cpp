#include "backends/interpreter/checks/races.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>

#include "ops/plan/kernel.hpp"

namespace opgate::interpreter {
namespace {

/// Gives each run of lanes that `width` groups together the latest of their times.
void share_latest(std::vector<uint32_t>& times, std::span<const uint16_t> lanes, uint32_t width) {
  for (size_t first = 0, end = 0; first < lanes.size(); first = end) {
    uint32_t latest = 0;
    for (; end < lanes.size() && lanes[end] / width == lanes[first] / width; ++end)
      latest = std::max(latest, times[lanes[end]]);
    for (size_t at = first; at < end; ++at) times[lanes[at]] = latest;
  }
}

}  // namespace

History::History(Space space, size_t bytes, uint32_t cell_bytes, bool has_reads, bool has_atomics)
    : space(space),
      shift(std::countr_zero(cell_bytes)),
      writes((bytes >> shift) + 1),
      reads(has_reads ? writes.size() : 0),
      atomics(has_atomics ? writes.size() : 0),
      releases(atomics.size()) {}

RaceDetector::RaceDetector(const Program& program, uint32_t subgroup_size)
    : program_(program),
      subgroup_size_(subgroup_size),
      met_(program.invocations()),
      subgroup_barrier_(met_),
      observed_(met_) {
  const Times& zeros = met_;
  progress_.fill({{zeros, zeros, zeros}, zeros, zeros, zeros, zeros, {zeros, zeros}});
}

void RaceDetector::tick() {
  if (++now_ == std::numeric_limits<uint32_t>::max())
    throw Unsupported(
        "the dispatch has more barriers and subgroup operations than the interpreter can count");
}

void RaceDetector::begin_workgroup(uint32_t number) {
  if (std::exchange(any_released_, false)) {
    Legacy& legacy = legacies_[workgroup_];
    legacy.reads = reads_released_;
    for (size_t space = 0; space < kSpaces; ++space) {
      const Times& released = progress_[space].released;
      for (uint32_t lane = 0; lane < released.size(); ++lane) {
        if (lane == 0 || released[lane] != released[lane - 1])
          legacy.writes[space].emplace_back(lane, released[lane]);
      }
    }
  }
  // The other times need no reset, since they are all earlier than any access of the new workgroup.
  if (std::exchange(any_observed_, false)) {
    std::ranges::fill(observed_, 0);
    for (Progress& progress : progress_) progress.acquired.fill(observed_);
  }
  tick();
  workgroup_ = number;
  workgroup_start_ = since_[static_cast<size_t>(Space::shared)] = now_;
}

void RaceDetector::meet(std::span<const uint16_t> lanes) {
  tick();
  for (const uint16_t lane : lanes) met_[lane] = now_;
}

void RaceDetector::barrier(const Barrier& barrier, std::span<const uint16_t> lanes) {
  tick();
  const auto scopes = static_cast<size_t>(barrier.memory);
  const auto copy_lanes = [&](Times& to, const auto& time_of) {
    for (const uint16_t lane : lanes) to[lane] = time_of(lane);
  };
  for (size_t space = 0; space < kSpaces && barrier.release; ++space) {
    if (!barrier.spaces[space]) continue;
    for (size_t scope = 0; scope < scopes; ++scope)
      copy_lanes(progress_[space].fenced[scope], [&](uint16_t) { return now_; });
    last_fence_ = now_;
    if (barrier.memory == Scope::device && space != static_cast<size_t>(Space::shared))
      last_device_fence_ = now_;
  }
  if (barrier.execution != Scope::invocation) control_barrier(barrier.execution, lanes);
  for (size_t space = 0; space < kSpaces && barrier.acquire && any_observed_; ++space) {
    for (size_t scope = 1; scope < scopes && barrier.spaces[space]; ++scope)
      copy_lanes(progress_[space].acquired[scope - 1], [&](uint16_t lane) { return observed_[lane]; });
  }
}

void RaceDetector::control_barrier(Scope execution, std::span<const uint16_t> lanes) {
  const bool whole = execution == Scope::workgroup;
  if (whole) last_barrier_ = now_;
  for (const uint16_t lane : lanes) met_[lane] = subgroup_barrier_[lane] = now_;
  for (size_t space = 0; space < kSpaces; ++space) {
    Progress& progress = progress_[space];
    for (const uint16_t lane : lanes) progress.subgroup_published[lane] = progress.fenced[0][lane];
    if (!whole) continue;
    // After a divergent barrier, which has been reported, take the missing lanes to have passed it too.
    if (lanes.size() < met_.size()) std::ranges::fill(progress.fenced[1], now_);
    progress.published = progress.fenced[1];
    all_published_[space] = std::ranges::min(progress.published);
  }
  if (!any_observed_) return;
  const uint32_t width = whole ? kMaxLanes : subgroup_size_;
  share_latest(observed_, lanes, width);
  for (Progress& progress : progress_) {
    for (Times& acquired : progress.acquired) share_latest(acquired, lanes, width);
  }
}

void RaceDetector::release(std::span<const uint16_t> lanes) {
  if (last_fence_ < workgroup_start_) return;
  for (Progress& progress : progress_) {
    for (const uint16_t lane : lanes) progress.released_in_workgroup[lane] = progress.fenced[1][lane];
  }
  if (last_device_fence_ < workgroup_start_) return;
  any_released_ = true;
  reads_released_ = last_barrier_;
  for (const Space space : {Space::buffer, Space::image}) {
    Progress& progress = progress_[static_cast<size_t>(space)];
    const Times& fenced = progress.fenced[2];
    uint32_t own_fence = 0;
    for (const uint16_t lane : lanes) {
      own_fence = std::max(own_fence, fenced[lane]);
      progress.released[lane] = std::max(progress.released[lane], fenced[lane]);
    }
    // Another lane's write is included if a barrier published it, and either lane has fenced for the device.
    auto near = lanes.begin();
    for (uint32_t lane = 0; lane < fenced.size(); ++lane) {
      while (near + 1 != lanes.end() && *near / subgroup_size_ < lane / subgroup_size_) ++near;
      const bool same_subgroup = (*near ^ lane) < subgroup_size_;
      const uint32_t seen =
          std::max(progress.published[lane], same_subgroup ? progress.subgroup_published[lane] : 0);
      progress.released[lane] =
          std::max(progress.released[lane], std::min(seen, std::max(fenced[lane], own_fence)));
    }
  }
}

Gap RaceDetector::gap_in_workgroup(const Record& earlier, bool wrote, const Progress& progress,
                                   uint32_t lane) const {
  const uint32_t time = earlier.time;
  const bool same_subgroup = (earlier.lane ^ lane) < subgroup_size_;
  if (earlier.lane == lane) return Gap::none;
  if (time < progress.released_in_workgroup[earlier.lane] && time < progress.acquired[0][lane])
    return Gap::none;
  // A read needs no memory barrier: once it is complete, a later write can't change what it got.
  if (!wrote) {
    const bool complete =
        time < last_barrier_ || (same_subgroup && time < std::min(met_[earlier.lane], met_[lane]));
    return complete ? Gap::none : Gap::no_barrier;
  }
  if (time < progress.published[earlier.lane]) return Gap::none;
  if (same_subgroup && time < std::min(progress.subgroup_published[earlier.lane], subgroup_barrier_[lane]))
    return Gap::none;
  return time < last_barrier_ ? Gap::no_memory_barrier : Gap::no_barrier;
}

Gap RaceDetector::gap_between_workgroups(const Record& earlier, Space space, uint32_t lane,
                                         const Access& access) const {
  const Access& before = program_.accesses[earlier.access];
  const auto legacy = legacies_.find(earlier.workgroup);
  if (legacy == legacies_.end() || earlier.time >= progress_[static_cast<size_t>(space)].acquired[1][lane])
    return Gap::other_workgroup;
  const auto& runs = legacy->second.writes[static_cast<size_t>(space)];
  const uint32_t earlier_lane = earlier.lane;
  const uint32_t released =
      std::prev(std::ranges::upper_bound(runs, earlier_lane, {}, &std::pair<uint32_t, uint32_t>::first))
          ->second;
  if (!before.writes())
    return earlier.time < std::max(released, legacy->second.reads) ? Gap::none : Gap::other_workgroup;
  if (earlier.time >= released) return Gap::other_workgroup;
  return before.coherent && access.coherent ? Gap::none : Gap::not_coherent;
}

void RaceDetector::check(const Record& earlier, Space space, uint32_t lane, uint32_t access,
                         Conflict& found) const {
  if (found.gap != Gap::none || earlier.time < since_[static_cast<size_t>(space)]) return;
  const Access& before = program_.accesses[earlier.access];
  const Access& present = program_.accesses[access];
  const bool same_workgroup = earlier.time >= workgroup_start_;
  const bool both_atomic = before.atomic && present.atomic;
  if (both_atomic) {
    const Scope needed = !same_workgroup                           ? Scope::device
                         : (earlier.lane ^ lane) >= subgroup_size_ ? Scope::workgroup
                                                                   : Scope::subgroup;
    if (std::min(before.scope, present.scope) >= needed) return;
  }
  const Gap gap =
      same_workgroup ? gap_in_workgroup(earlier, before.writes(), progress_[static_cast<size_t>(space)], lane)
                     : gap_between_workgroups(earlier, space, lane, present);
  if (gap != Gap::none) found = {earlier, both_atomic ? Gap::narrow_scope : gap};
}

void RaceDetector::check_both(const History::Pair& pair, Space space, uint32_t lane, uint32_t access,
                              Conflict& found) const {
  for (const Record& record : pair) {
    if (record.time != 0) check(record, space, lane, access, found);
  }
}

/// Atomics on one cell happen in a single order. So if this workgroup made the latest of them, a plain access
/// that comes after that one also comes after those of other workgroups, as when the last ticket resets its
/// counter. A workgroup that does so too early is found when the next one's atomic races with its plain
/// access.
void RaceDetector::check_atomics(const History::Pair& pair, Space space, uint32_t lane, uint32_t access,
                                 Conflict& found) const {
  const bool latest_is_own = std::max(pair[0].time, pair[1].time) >= workgroup_start_;
  for (const Record& record : pair) {
    if (record.time >= (latest_is_own ? workgroup_start_ : 1)) check(record, space, lane, access, found);
  }
}

Conflict RaceDetector::write(History& history, size_t cell, uint32_t lane, uint32_t access) {
  Conflict found;
  const auto space = static_cast<size_t>(history.space);
  if (!settled(history.writes[cell], lane, since_[space], all_published_[space]))
    check(history.writes[cell], history.space, lane, access, found);
  if (!history.reads.empty()) {
    for (Record& record : history.reads[cell]) {
      if (!settled(record, lane, since_[space], last_barrier_))
        check(record, history.space, lane, access, found);
      record.time = 0;
    }
  }
  if (!history.atomics.empty()) {
    check_atomics(history.atomics[cell], history.space, lane, access, found);
    history.atomics[cell] = {};
    history.releases[cell] = 0;
  }
  history.writes[cell] = {now_, workgroup_, lane, access};
  return found;
}

Conflict RaceDetector::atomic(History& history, size_t cell, uint32_t lane, uint32_t access) {
  const auto space = static_cast<size_t>(history.space);
  const Access& present = program_.accesses[access];
  if (!history.releases.empty() && present.action != Access::Action::store &&
      history.releases[cell] >= since_[space]) {
    observed_[lane] = std::max(observed_[lane], history.releases[cell]);
    any_observed_ = true;
  }
  if (!present.writes()) return read(history, cell, lane, access);
  Conflict found;
  if (!settled(history.writes[cell], lane, since_[space], all_published_[space]))
    check(history.writes[cell], history.space, lane, access, found);
  if (!history.reads.empty()) check_both(history.reads[cell], history.space, lane, access, found);
  check_both(history.atomics[cell], history.space, lane, access, found);
  remember(history.atomics[cell], {now_, workgroup_, lane, access}, since_[space], all_published_[space]);
  if (last_fence_ >= workgroup_start_) history.releases[cell] = now_;
  return found;
}

}  // namespace opgate::interpreter
