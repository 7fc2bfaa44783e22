#include "harness/import/pte/wire.hpp"

namespace opgate::pte {

std::vector<Region> segment_regions(const Tables<wire::Segment>* segments, const Region& data) {
  std::vector<Region> regions;
  for (const wire::Segment* segment : entries(segments))
    regions.push_back(
        data.part(segment->offset(), segment->size(), fmt::format("segment {}", regions.size())));
  return regions;
}

std::map<std::string, Region> named_regions(const Tables<wire::NamedSegment>* names,
                                            const std::vector<Region>& segments, Budget& budget) {
  std::map<std::string, Region> regions;
  for (const wire::NamedSegment* named : entries(names))
    regions[budget.text(named->name())] =
        segments[checked_index(named->segment(), segments.size(), "segment")];
  return regions;
}

std::vector<int32_t> positions(const List<int32_t>* list, size_t count, Budget& budget) {
  std::vector<int32_t> all = budget.copy<int32_t>(list);
  for (const int32_t position : all) checked_index(position, count, "value");
  return all;
}

void check_lists(const std::vector<Item>& values) {
  for (const Item& item : values) {
    if (!item.members) continue;
    for (const int32_t member : *item.members) {
      if (member != -1 && values[checked_index(member, values.size(), "value")].members)
        fail("the file is damaged: a list of values holds the list {}", member);
    }
  }
}

void complete_tensor(DeclaredTensor& tensor, const std::optional<Region>& data) {
  try {
    check_desc(tensor.desc, false);
  } catch (const Error& error) {
    tensor.problem = error.what();
  }
  if (!tensor.problem.empty()) tensor.desc = {};
  if (!data || !tensor.problem.empty()) return;
  tensor.data = data->part(0, tensor.desc.numel() * size_of(tensor.desc.dtype),
                           fmt::format("a constant {}", to_string(tensor.desc)));
}

}  // namespace opgate::pte
