#include "core/layout.hpp"

#include <algorithm>

namespace mapsim {

Bytes total_size(const Layout& layout) {
  Bytes total;
  for (const LayoutSegment& segment : layout) total += segment.size;
  return total;
}

bool is_sound(const Layout& layout) {
  VirtualAddress cursor;
  for (const LayoutSegment& segment : layout) {
    if (segment.address < cursor || segment.address > highest_address || segment.size == 0_B ||
        segment.size > max_size) {
      return false;
    }
    if (segment.expandable && segment.range > segment.address) return false;
    cursor = segment.address;
    for (const LayoutBlock& block : segment.blocks) {
      if (block.address < cursor || block.address >= segment.end() || block.size > segment.end() - block.address ||
          block.size == 0_B || block.requested > block.size) {
        return false;
      }
      cursor = block.address + block.size;
    }
    cursor = segment.end();
  }
  return true;
}

std::size_t segment_at(const Layout& layout, VirtualAddress address) {
  const auto after = std::ranges::upper_bound(layout, address, {}, &LayoutSegment::address);
  const bool inside = after != layout.begin() && address < std::prev(after)->end();
  return inside ? static_cast<std::size_t>(after - layout.begin()) - 1 : layout.size();
}

}  // namespace mapsim
