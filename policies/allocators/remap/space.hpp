// Physical memory, and the ways in which it is mapped. Pages are handles of any size, laid end to end, so that one
// offset names each byte. A view is a range of addresses. Each page is mapped in that order in one view, its home, and
// in any number of stitches, which put scattered pages side by side.
#pragma once

#include <algorithm>
#include <list>
#include <map>
#include <span>
#include <vector>

#include "core/driver.hpp"
#include "core/range.hpp"

namespace mapsim::remap {

class Space;

struct Page {
  Handle handle{};
  Range range;
  Bytes head;  ///< Free at its start for the stream of the last survey.
  Bytes tail;  ///< And at its end.

  [[nodiscard]] Bytes size() const { return range.size(); }
  [[nodiscard]] bool is_idle() const { return head == size(); }
};

struct View {
  struct Slot {
    Bytes offset;
    Page* page;
  };

  Space* space = nullptr;
  VirtualAddress address;
  Bytes size;
  bool is_home = false;
  std::uint64_t base = 0;    ///< Of a home: the offset that its first byte has in the space.
  std::uint64_t blocks = 0;  ///< Live in it.
  std::uint64_t used = 0;    ///< When it last got one.
  std::vector<Slot> slots;   ///< In order. A page that has gone back leaves a gap.
};

/// Where a block starts.
struct Place {
  View* view = nullptr;
  Bytes offset;

  explicit operator bool() const { return view != nullptr; }
  [[nodiscard]] VirtualAddress address() const { return view->address + offset; }

  /// Whether `test` holds for each stretch of memory behind the next `size` bytes, which are mapped.
  template <class Test>
  bool all_behind(Bytes size, Test test) const {
    if (view->is_home) return test(Range{view->base + offset.count, view->base + (offset + size).count});
    auto slot = std::ranges::upper_bound(view->slots, offset, {}, &View::Slot::offset) - 1;
    Range run{slot->page->range.begin + (offset - slot->offset).count, slot->page->range.end};
    while (run.size() < size) {
      const Range next = (++slot)->page->range;
      if (next.begin != run.end) {
        if (!test(run)) return false;
        size -= run.size();
        run.begin = next.begin;
      }
      run.end = next.end;
    }
    return test(run.first(size));
  }
};

class Space {
 public:
  explicit Space(Driver& driver) : driver_{driver}, granularity_{driver.granularity()} {}
  Space(const Space&) = delete;
  Space& operator=(const Space&) = delete;

  [[nodiscard]] Bytes granularity() const { return granularity_; }
  [[nodiscard]] Bytes reserved() const { return reserved_; }
  /// The mappings in all stitches.
  [[nodiscard]] std::size_t aliases() const { return aliases_; }
  [[nodiscard]] Place at_home(std::uint64_t offset);
  [[nodiscard]] VirtualAddress address_of(std::uint64_t offset) const;
  /// The offset at which `size` more bytes would start.
  [[nodiscard]] std::uint64_t top(Bytes size) const;

  /// Adds `size` bytes, in pages of about `page`. Nothing changes if the driver refuses, and the range is then empty.
  Range grow(Bytes size, Bytes page);

  [[nodiscard]] std::size_t page_count() const { return pages_.size(); }
  [[nodiscard]] std::vector<Page*> pages();

  template <class Visit>
  void each_page_in(Range range, Visit visit) {
    for (auto at = pages_.upper_bound(range.begin); at != pages_.end() && at->second.range.begin < range.end; ++at) {
      visit(at->second);
    }
  }

  // These trust each page's head and tail.

  /// The tightest free run of at least `size` in any stitch.
  [[nodiscard]] Place find_in_stitches(Bytes size);
  /// Maps the pages side by side. The place is the start of the first one's tail.
  Place stitch(std::span<Page* const> pages);

  // No work may still use what these unmap.

  /// Returns the idle pages to the driver, and drops the stitches without blocks.
  void shrink();
  /// Drops stitches without blocks, the longest unused first, until no more than `most` aliases are left.
  void drop_stitches(std::size_t most);
  [[nodiscard]] bool has_idle_stitch() const { return std::ranges::count(stitches_, 0U, &View::blocks) != 0; }

 private:
  void map(View& view, Bytes offset, std::span<Page* const> pages);
  void unmap(View& view, bool keeps_used_pages);
  void unreserve_empty(std::list<View>& views);

  Driver& driver_;
  Bytes granularity_;
  Bytes reserved_;
  std::size_t aliases_ = 0;
  std::uint64_t next_base_ = 0;          // Homes lie apart, so that no hole spans two.
  std::map<std::uint64_t, Page> pages_;  // By their ends.
  std::list<View> homes_;
  std::list<View> stitches_;
};

}  // namespace mapsim::remap
