#include "sim/fit/hidden_start.hpp"

#include <algorithm>
#include <set>

namespace mapsim {
namespace {

constexpr Bytes longest_tail = torch::largest_small_request;

/// The lowest recorded block above `hole` that is live at `event`, or `limit`.
VirtualAddress end_of_hole(const Trace& trace, const Recording& recording, VirtualAddress hole, VirtualAddress limit,
                           std::uint32_t event) {
  std::multiset<VirtualAddress> live{limit};
  const auto track = [&](std::uint32_t buffer, bool begins) {
    const VirtualAddress address = recording.addresses[buffer];
    if (address <= hole || address >= limit) return;
    if (begins) {
      live.insert(address);
    } else {
      live.extract(address);
    }
  };
  for (std::uint32_t buffer = 0; buffer < trace.live_at_start; ++buffer) track(buffer, true);
  std::size_t settled = 0;
  for (const Event& past : std::span{trace.events}.first(event)) {
    if (past.op == Op::alloc || (past.op == Op::free && past.route != Route::later))
      track(past.subject, past.op == Op::alloc);
    for (std::uint32_t i = 0; i < past.settles(); ++i) track(trace.settled[settled++].buffer, false);
  }
  return *live.begin();
}

}  // namespace

/// The model put a block right behind one of unknown size, and the real allocator did not: the hole was too short.
bool lengthen_tail(const Trace& trace, const Recording& recording, const torch::Config& config,
                   const Difference& difference, Layout& start) {
  if (!difference.predicted) return false;
  const VirtualAddress hole = *difference.predicted;
  const std::size_t index = segment_at(start, hole);
  if (index == start.size() || start[index].small || start[index].expandable) return false;
  LayoutSegment& segment = start[index];
  const auto after = std::ranges::lower_bound(segment.blocks, hole, {}, &LayoutBlock::address);
  if (after == segment.blocks.begin()) return false;
  LayoutBlock& block = *std::prev(after);
  const LayoutBlock& recorded =
      recording.start[index].blocks[static_cast<std::size_t>(after - segment.blocks.begin()) - 1];
  const Bytes rounded = config.rounded(block.requested);
  if (recorded.exact || hole != block.address + (block.exact ? block.size : rounded)) return false;

  const Bytes wanted = config.rounded(trace.buffers[trace.events[difference.event].subject].size);
  const VirtualAddress end = end_of_hole(trace, recording, hole, segment.end(), difference.event);
  if (end - hole < wanted) return false;
  const Bytes size = (end - block.address) - wanted + torch::smallest_block;
  if (size > std::min(rounded + longest_tail, recorded.size)) return false;
  block.size = size;
  block.exact = true;
  return true;
}

std::size_t lengthened_tails(const Recording& recording, const Layout& start) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < start.size(); ++i) {
    for (std::size_t j = 0; j < start[i].blocks.size(); ++j)
      count += start[i].blocks[j].exact == recording.start[i].blocks[j].exact ? 0 : 1;
  }
  return count;
}

std::optional<Recording> with_first_request_whole(const Trace& trace, const Recording& recording) {
  if (trace.events.empty() || trace.events.front().op != Op::alloc) return std::nullopt;
  Recording mended = recording;
  std::vector<SegmentEvent>& changes = mended.segment_events;
  const auto take_idle = [&](VirtualAddress address) -> std::optional<LayoutSegment> {
    const auto found = std::ranges::find(mended.start, address, &LayoutSegment::address);
    if (found == mended.start.end() || found->expandable || !found->blocks.empty()) return std::nullopt;
    LayoutSegment segment = *found;
    mended.start.erase(found);
    return segment;
  };
  if (changes.empty() || changes.front().event != 0) {
    const auto made = take_idle(recording.addresses[trace.events.front().subject]);
    if (!made) return std::nullopt;
    changes.insert(changes.begin(),
                   {0, SegmentAction::alloc, made->stream, made->pool, made->stack, made->address, made->size});
    return mended;
  }
  auto next = changes.begin();
  while (next != changes.end() && next->event == 0 && next->releases() && take_idle(next->address)) ++next;
  if (next == changes.begin()) return std::nullopt;
  changes.erase(changes.begin(), next);
  return mended;
}

}  // namespace mapsim
