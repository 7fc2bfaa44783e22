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

/// Lanes come in ascending order, and usually without a gap.
void set_times(std::vector<uint32_t>& times, std::span<const uint16_t> lanes, uint32_t time) {
  if (lanes.back() - lanes.front() + 1U == lanes.size()) {
    std::fill_n(times.begin() + lanes.front(), lanes.size(), time);
  } else {
    for (const uint16_t lane : lanes) times[lane] = time;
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
  progress_.fill({{zeros, zeros, zeros}, zeros, zeros, zeros, zeros, 0, {zeros, zeros}});
}

void RaceDetector::tick() {
  if (++now_ == std::numeric_limits<uint32_t>::max())
    throw Unsupported(
        "the dispatch has more barriers and subgroup operations than the interpreter can count");
}

void RaceDetector::begin_workgroup(uint32_t number) {
  if (std::exchange(any_released_, false)) {
    Legacy& legacy = legacies_[workgroups_.back().second];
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
  workgroups_.emplace_back(now_, number);
  workgroup_start_ = since_[static_cast<size_t>(Space::shared)] = now_;
}

uint32_t RaceDetector::workgroup_of(const Record& record) const {
  return std::prev(
             std::ranges::upper_bound(workgroups_, record.time, {}, &std::pair<uint32_t, uint32_t>::first))
      ->second;
}

void RaceDetector::meet(std::span<const uint16_t> lanes) {
  tick();
  set_times(met_, lanes, now_);
}

void RaceDetector::barrier(const Barrier& barrier, std::span<const uint16_t> lanes) {
  tick();
  const auto scopes = static_cast<size_t>(barrier.memory);
  for (size_t space = 0; space < kSpaces && barrier.release; ++space) {
    if (!barrier.spaces[space]) continue;
    for (size_t scope = 0; scope < scopes; ++scope) set_times(progress_[space].fenced[scope], lanes, now_);
    last_fence_ = progress_[space].last_fence = now_;
    if (barrier.memory == Scope::device && space != static_cast<size_t>(Space::shared))
      last_device_fence_ = now_;
  }
  if (barrier.execution != Scope::invocation) control_barrier(barrier.execution, lanes);
  for (size_t space = 0; space < kSpaces && barrier.acquire && any_observed_; ++space) {
    for (size_t scope = 1; scope < scopes && barrier.spaces[space]; ++scope) {
      for (const uint16_t lane : lanes) progress_[space].acquired[scope - 1][lane] = observed_[lane];
    }
  }
}

void RaceDetector::control_barrier(Scope execution, std::span<const uint16_t> lanes) {
  const bool whole = execution == Scope::workgroup;
  set_times(subgroup_barrier_, lanes, now_);
  if (!whole) set_times(met_, lanes, now_);
  for (size_t space = 0; space < kSpaces; ++space) {
    Progress& progress = progress_[space];
    // After a divergent barrier, which has been reported, take the missing lanes to have passed it too.
    if (whole && lanes.size() < met_.size())
      std::ranges::fill(progress.fenced[1], progress.last_fence = now_);
    if (progress.last_fence <= last_barrier_) continue;
    if (!whole) {
      for (const uint16_t lane : lanes) progress.subgroup_published[lane] = progress.fenced[0][lane];
      continue;
    }
    progress.subgroup_published = progress.fenced[0];
    progress.published = progress.fenced[1];
    uint32_t least = now_;
    for (const uint32_t time : progress.published) least = std::min(least, time);
    all_published_[space] = least;
  }
  if (whole) last_barrier_ = now_;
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
  const auto legacy = legacies_.find(workgroup_of(earlier));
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
  if (gap != Gap::none) found = {earlier, both_atomic ? Gap::narrow_scope : gap, static_cast<uint16_t>(lane)};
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

inline bool RaceDetector::QuickTest::passes(Record record, uint32_t lane) const {
  return record.time < since ||
         (record.time >= workgroup_start && (record.time < ordered_before || record.lane == lane));
}

inline void RaceDetector::QuickTest::remember(History::Pair& pair, Record record) const {
  const Record first = pair[0];
  const auto far = [&](Record other) {
    return first.time < workgroup_start || (first.lane ^ other.lane) >= subgroup_size;
  };
  if (passes(first, record.lane)) {
    pair[0] = record;
  } else if (far(record) || !far(pair[1]) || passes(pair[1], record.lane)) {
    pair[1] = record;
  }
}

RaceDetector::QuickTest RaceDetector::test_of_writes(const History& history) const {
  const auto space = static_cast<size_t>(history.space);
  return {since_[space], workgroup_start_, all_published_[space], subgroup_size_};
}

RaceDetector::QuickTest RaceDetector::test_of_reads(const History& history) const {
  return {since_[static_cast<size_t>(history.space)], workgroup_start_, last_barrier_, subgroup_size_};
}

Conflict RaceDetector::check_read(const History& history, size_t cell, uint32_t lane, uint32_t access) const {
  Conflict found;
  if (!test_of_writes(history).passes(history.writes[cell], lane))
    check(history.writes[cell], history.space, lane, access, found);
  if (!history.atomics.empty()) check_atomics(history.atomics[cell], history.space, lane, access, found);
  return found;
}

std::span<const Conflict> RaceDetector::read(History& history, std::span<const uint16_t> lanes,
                                             const int64_t* offsets, uint32_t extra, uint32_t access) {
  conflicts_.clear();
  const uint32_t shift = history.shift;
  const QuickTest writes = test_of_writes(history);
  const bool has_atomics = !history.atomics.empty();
  // Most reads of shared memory follow a barrier that has published all its writes.
  if (has_atomics || history.space != Space::shared || history.last_write >= writes.ordered_before) {
    for (const uint16_t lane : lanes) {
      const size_t cell = (offsets[lane] + extra) >> shift;
      if (!has_atomics && writes.passes(history.writes[cell], lane)) continue;
      if (const Conflict found = check_read(history, cell, lane, access); found.gap != Gap::none)
        conflicts_.push_back(found);
    }
  }
  const QuickTest reads = test_of_reads(history);
  const uint32_t now = now_;
  History::Pair* pairs = history.reads.data();
  for (const uint16_t lane : lanes)
    reads.remember(pairs[(offsets[lane] + extra) >> shift], {now, lane, access});
  return conflicts_;
}

size_t RaceDetector::write_quickly(History& history, std::span<const uint16_t> lanes, const int64_t* offsets,
                                   uint32_t extra, uint32_t access) {
  if (!history.atomics.empty()) return 0;
  const QuickTest writes = test_of_writes(history);
  const QuickTest reads = test_of_reads(history);
  const uint32_t shift = history.shift;
  const uint32_t now = history.last_write = now_;
  Record* records = history.writes.data();
  History::Pair* pairs = history.reads.empty() ? nullptr : history.reads.data();
  size_t count = 0;
  for (const uint16_t lane : lanes) {
    const size_t cell = (offsets[lane] + extra) >> shift;
    if (!writes.passes(records[cell], lane)) break;
    if (pairs != nullptr) {
      if (!reads.passes(pairs[cell][0], lane) || !reads.passes(pairs[cell][1], lane)) break;
      pairs[cell] = {};
    }
    records[cell] = {now, lane, access};
    ++count;
  }
  return count;
}

Conflict RaceDetector::write(History& history, size_t cell, uint32_t lane, uint32_t access) {
  Conflict found = check_read(history, cell, lane, access);
  if (!history.reads.empty()) {
    check_both(history.reads[cell], history.space, lane, access, found);
    history.reads[cell] = {};
  }
  if (!history.atomics.empty()) {
    history.atomics[cell] = {};
    history.releases[cell] = 0;
  }
  history.writes[cell] = {now_, lane, access};
  history.last_write = now_;
  return found;
}

Conflict RaceDetector::atomic(History& history, size_t cell, uint32_t lane, uint32_t access) {
  const Access& present = program_.accesses[access];
  const QuickTest writes = test_of_writes(history);
  if (!history.releases.empty() && present.action != Access::Action::store &&
      history.releases[cell] >= writes.since) {
    observed_[lane] = std::max(observed_[lane], history.releases[cell]);
    any_observed_ = true;
  }
  Conflict found;
  if (!writes.passes(history.writes[cell], lane))
    check(history.writes[cell], history.space, lane, access, found);
  if (!history.atomics.empty()) check_both(history.atomics[cell], history.space, lane, access, found);
  if (!present.writes()) {
    test_of_reads(history).remember(history.reads[cell], {now_, lane, access});
    return found;
  }
  if (!history.reads.empty()) check_both(history.reads[cell], history.space, lane, access, found);
  writes.remember(history.atomics[cell], {now_, lane, access});
  if (last_fence_ >= workgroup_start_) history.releases[cell] = now_;
  return found;
}

}  // namespace opgate::interpreter
