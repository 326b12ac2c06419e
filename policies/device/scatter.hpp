// ScatterAlloc (Steinberger et al., 2012): a hash of size, multiprocessor and warp scatters threads over pages of
// 4 KiB, so that few meet. A page keeps the chunk size of its first request. Lanes with small requests share one chunk.
// A page or more takes a lock, and a run of pages from the heap's end.
//
// Departures: a page's bits lie beside the pages in one level, not inside them in two. Its size and count share a word.
// Only a search of a whole region counts against it. A region that is given up also sets a bit, so a search skips 64 of
// them with one load. A search wraps within its access block before it tries the next. Any free in a full page opens
// its region again. A heap under 64 MiB is one access block.
#pragma once

#include "bitmaps.hpp"
#include "manager.hpp"
#include "together.hpp"

namespace mapsim::device {

template <class L>
class Scatter : public Design {
 public:
  static constexpr About about{"scatter", "", "ScatterAlloc: threads hash to pages of equal chunks",
                               "Against published times and rounds until full, on a TITAN V"};

  MAPSIM_ANYWHERE explicit Scatter(Heap heap)
      : first_block_{heap.cut<Word>()},
        runs_{heap.cut<Runs>()},
        access_blocks_{heap.bytes < bit(26) ? 1U : 8U},
        block_pages_{(heap.bytes - 1024) / (page_size + 41) / (access_blocks_ * region_pages) * region_pages},
        entries_{heap.cut<Wide>(pages())},
        bits_{heap.cut<Word>(pages() * page_words)},
        misses_{heap.cut<Word>(pages() / region_pages)},
        closed_{heap.cut<Wide>(units(pages() / region_pages, 64))},
        start_{heap.start} {}

  [[nodiscard]] MAPSIM_DEVICE Wide malloc(Wide size) const {
    size = rounded(size, alignment);
    const Lanes lanes = L::peers(start_ + (size < merged_below ? 0 : size < page_size ? 1 : 2));
    if (size >= page_size) return take_run(lanes, units(size, page_size));
    if (size >= merged_below || count_bits(lanes) == 1) return take_chunk(size);
    const Sums sums = L::sum(lanes, size);
    const Wide chunk = by_leader<L>(lanes, [&] {
      const Wide taken = take_chunk(alignment + sums.total);
      if (taken != 0) L::store(pointer_to<Word>(taken), count_bits(lanes));
      return taken;
    });
    return chunk != 0 ? chunk + alignment + sums.before : 0;
  }

  MAPSIM_DEVICE void free(Wide block) const {
    const Wide page = (block - start_) / page_size;
    const Wide entry = L::load(entries_ + page);
    const Wide size = entry >> 32U;
    if (size == page_size) return give_run(page, narrow(entry));
    const Wide offset = (block - start_) % page_size;
    const bool is_shared = offset % size != 0;
    if (is_shared && L::add(pointer_to<Word>(block - offset % size), ~Word{0}) != 1) return;
    clear_bit<L>(bits_ + page * page_words, offset / size);
    if (narrow(L::add(entries_ + page, none)) >= page_size / size) reopen(page);
  }

 private:
  static constexpr Wide page_size = 4096;
  static constexpr Wide page_words = page_size / alignment / 32;
  static constexpr Wide region_pages = 16;
  static constexpr Wide merged_below = 128;
  static constexpr Word most_misses = 12;

  struct Runs {
    Word lock;
    alignas(32) Word skipped;  ///< Pages at the heap's end that the next search passes over.
  };

  [[nodiscard]] MAPSIM_ANYWHERE Wide pages() const { return block_pages_ * access_blocks_; }

  [[nodiscard]] MAPSIM_DEVICE Wide try_page(Wide page, Wide size) const {
    Wide entry = L::load(entries_ + page);
    if (entry == 0) entry = L::swap_if(entries_ + page, 0, size << 32U);
    if (entry == 0) entry = size << 32U;
    const Wide chunk = entry >> 32U;
    if (chunk < size || chunk > 2 * size || chunk == page_size) return 0;
    const Wide chunks = page_size / chunk;
    if (narrow(entry) >= chunks) return 0;
    if (narrow(L::add(entries_ + page, 1)) >= chunks) {
      L::add(entries_ + page, none);
      return 0;
    }
    return start_ + page * page_size + claim_bit<L>(bits_ + page * page_words, chunks, L::lane() % chunks) * chunk;
  }

  /// Tries the pages from `page` to `end`, but for regions that were given up.
  [[nodiscard]] MAPSIM_DEVICE Wide search(Wide page, Wide end, Wide size) const {
    while (page < end) {
      Wide region = page / region_pages;
      const Wide open = ~L::load(closed_ + region / 64) & ~low_bits(region % 64);
      region = region / 64 * 64 + (open != 0 ? lowest_bit(open) : 64);
      page = greater(page, region * region_pages);
      if (open == 0 || page >= end) continue;
      const bool is_whole = page % region_pages == 0;
      const Word misses = L::load(misses_ + region);
      for (; page < (region + 1) * region_pages; ++page) {
        if (const Wide chunk = try_page(page, size)) return chunk;
      }
      if (!is_whole) continue;
      // Threads that searched it at the same time count once.
      if (L::swap_if(misses_ + region, misses, misses + 1) == misses && misses + 1 >= most_misses)
        L::fetch_or(closed_ + region / 64, bit(region % 64));
    }
    return 0;
  }

  [[nodiscard]] MAPSIM_DEVICE Wide take_chunk(Wide size) const {
    const Wide hash = 38183 * size + Wide{17497} * L::sm() + (1 + 32 * size / page_size) * L::slot();
    for (Word block = L::load(first_block_); block < access_blocks_; ++block) {
      const Wide first = block * block_pages_;
      const Wide start = first + hash % block_pages_;
      if (const Wide chunk = search(start, first + block_pages_, size)) return chunk;
      if (const Wide chunk = search(first, start, size)) return chunk;
      L::swap_if(first_block_, block, block + 1);
    }
    for (Wide step = 0; step < pages(); ++step) {
      if (const Wide chunk = try_page((hash + step) % pages(), size)) return chunk;
    }
    return 0;
  }

  MAPSIM_DEVICE void reopen(Wide page) const {
    const Wide region = page / region_pages;
    if (L::load(misses_ + region) == 0) return;
    L::store(misses_ + region, 0);
    L::fetch_and(closed_ + region / 64, ~bit(region % 64));
    if (page / block_pages_ < L::load(first_block_)) L::store(first_block_, narrow(page / block_pages_));
  }

  /// The highest run of unused pages below `end`, which it marks.
  [[nodiscard]] MAPSIM_DEVICE Wide find_pages(Wide end, Wide length) const {
    Wide run = 0;
    for (Wide page = end; page-- != 0;) {
      run = L::load(entries_ + page) == 0 ? run + 1 : 0;
      if (run < length) continue;
      Wide marked = 0;
      while (marked < length && L::swap_if(entries_ + page + marked, 0, page_size << 32U | length) == 0) ++marked;
      if (marked == length) return page;
      for (run = 0; run < marked; ++run) L::store(entries_ + page + run, 0);  // A small request came between.
    }
    return none;
  }

  [[nodiscard]] MAPSIM_DEVICE Wide take_run(Lanes lanes, Wide length) const {
    Wide page = none;
    in_turn<L>(lanes, [&](Wide baton) {
      lock<L>(&runs_->lock);
      const Word skipped = L::load(&runs_->skipped);
      page = find_pages(pages() - skipped, length);
      if (page == none && skipped != 0) page = find_pages(pages(), length);
      if (page != none) L::store(&runs_->skipped, narrow(pages() - page));
      unlock<L>(&runs_->lock);
      return baton;
    });
    return page != none ? start_ + page * page_size : 0;
  }

  MAPSIM_DEVICE void give_run(Wide first, Wide length) const {
    for (Wide page = first; page < first + length; ++page) {
      L::store(entries_ + page, 0);
      if (page == first || page % region_pages == 0) reopen(page);
    }
    const Word above = narrow(pages() - first - length);
    if (above < L::load(&runs_->skipped)) L::store(&runs_->skipped, above);
  }

  Word* first_block_;  ///< The first access block that may have room.
  Runs* runs_;
  Wide access_blocks_;
  Wide block_pages_;
  Wide* entries_;  ///< The chunk size above the count of chunks taken; or `page_size` above the length of a run.
  Word* bits_;
  Word* misses_;  ///< How often each region had no room.
  Wide* closed_;
  Wide start_;
};

}  // namespace mapsim::device
