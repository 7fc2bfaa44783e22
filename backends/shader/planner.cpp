#include "backends/shader/planner.hpp"

#include <algorithm>
#include <map>

namespace opgate::shader {

std::vector<size_t> plan_memory(std::span<const Lifetime> lifetimes, std::span<const size_t> bytes) {
  std::vector<size_t> piece_of(lifetimes.size());
  size_t pieces = 0;
  std::map<int, size_t> slots;
  std::vector<size_t> planned;
  for (size_t tensor = 0; tensor < lifetimes.size(); ++tensor) {
    const Lifetime& life = lifetimes[tensor];
    if (life.slot) {
      const auto [slot, added] = slots.emplace(*life.slot, pieces);
      pieces += added ? 1 : 0;
      piece_of[tensor] = slot->second;
    } else if (life.persistent) {
      piece_of[tensor] = pieces++;
    } else {
      planned.push_back(tensor);
    }
  }

  // Sort by the first node that uses the tensor, and then largest first.
  std::ranges::stable_sort(planned, {},
                           [&](size_t tensor) { return std::pair(lifetimes[tensor].first, ~bytes[tensor]); });
  using SizedPiece = std::pair<size_t, size_t>;
  std::multimap<size_t, SizedPiece> busy;  // By the last node that needs it.
  std::multimap<size_t, size_t> vacant;    // By size.
  for (const size_t tensor : planned) {
    while (!busy.empty() && busy.begin()->first < lifetimes[tensor].first)
      vacant.insert(busy.extract(busy.begin()).mapped());
    SizedPiece piece{bytes[tensor], pieces};
    if (vacant.empty()) {
      ++pieces;
    } else {
      // Take the smallest free piece that is large enough. If there is none, enlarge the largest.
      auto best = vacant.lower_bound(bytes[tensor]);
      if (best == vacant.end()) --best;
      piece = {std::max(best->first, bytes[tensor]), best->second};
      vacant.erase(best);
    }
    piece_of[tensor] = piece.second;
    busy.emplace(lifetimes[tensor].last, piece);
  }
  return piece_of;
}

}  // namespace opgate::shader
