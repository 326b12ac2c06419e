// Ouroboros with queues of pages: to allocate is to dequeue, and to free is to enqueue, whatever the size. A chunk
// stays in its class for good.
//
// Departures, beside those in ouroboros_heap.hpp: lanes of one class count together. The pages of a new chunk do not
// pass through the queue: threads that find it empty draw numbers, and the first of each chunk's worth fetches the
// chunk. A slot of the ring can hold a chain of pages, so a queue never overflows.
#pragma once

#include "ouroboros_heap.hpp"

namespace mapsim::device {

template <class L>
class OuroborosPages : public OuroborosHeap<L> {
  using Base = OuroborosHeap<L>;

 public:
  static constexpr About about{"ouroboros", "pages", "Ouroboros: a queue of free pages, or of chunks, for each size",
                               "Against published times and rounds until full, on a TITAN V"};

  MAPSIM_ANYWHERE explicit OuroborosPages(const Heap& heap) : Base{heap} {}

  [[nodiscard]] MAPSIM_DEVICE Wide malloc(Wide size) const {
    if (size > Base::chunk_size) return this->take_large(size);
    const Word kind = doubling_class(size, 16);
    auto& queue = this->queue(kind);
    Wide ticket = share_out<L>(L::peers(address_of(&queue)), [&](Word wanted) {
      const Word got = take_up_to<L>(&queue.count, wanted);
      return got != 0 ? Grant{L::add(&queue.front, got), got} : Grant{fresh + L::add(&queue.fresh, wanted), wanted};
    });
    if (ticket >= fresh) {
      if (const Wide page = fresh_page(kind, ticket - fresh)) return page;
      bool has_page = false;
      in_turn<L>(L::peers(address_of(&queue)), [&](Wide had) { return has_page = had != 0 && reserve_surely(kind); });
      if (!has_page) return 0;
      ticket = L::add(&queue.front, 1);
    }
    const Word entry = take_when_filled<L>(slot(kind, ticket));
    if (entry % 2 != 0) put(slot(kind, ticket), L::load(page_in(entry)));
    return address_of(page_in(entry));
  }

  MAPSIM_DEVICE void free(Wide block) const {
    const Wide chunk = this->chunk_of(block);
    if (chunk == none) return this->give_large(block);
    const Word kind = narrow(L::load(&this->header(chunk).state));
    const Lanes lanes = L::peers(address_of(&this->queue(kind)));
    const Wide first = by_leader<L>(lanes, [&] { return L::add(&this->queue(kind).back, count_bits(lanes)); });
    put(slot(kind, first + rank_in<L>(lanes)), narrow((block - this->start()) / 8));
    if (leads<L>(lanes)) L::add(&this->queue(kind).count, count_bits(lanes));
  }

 private:
  static constexpr Wide fresh = Wide{1} << 56U;

  // An entry is a page's offset in units of 8 B, and odd if the page starts with a further entry.
  [[nodiscard]] MAPSIM_DEVICE Word* page_in(Word entry) const {
    return pointer_to<Word>(this->start() + Wide{entry / 2} * 16);
  }

  [[nodiscard]] MAPSIM_DEVICE Word* slot(Word kind, Wide place) const {
    return this->template table<Word>(kind) + place % this->chunks();
  }

  MAPSIM_DEVICE void put(Word* place, Word entry) const {
    while (L::swap_if(place, 0, entry) != 0) {
      Word chain = L::exchange(place, 0);
      if (chain == 0) continue;
      while (entry != 0) {
        const Word next = entry % 2 != 0 ? L::load(page_in(entry)) : 0;
        L::store(page_in(entry), chain);
        chain = entry | 1U;
        entry = next;
      }
      entry = chain;
    }
  }

  /// The semaphore can hide pages for a moment, so before a null the queue's ends must agree that it is empty.
  [[nodiscard]] MAPSIM_DEVICE bool reserve_surely(Word kind) const {
    auto& queue = this->queue(kind);
    for (;;) {
      const Word seen = L::load(&queue.count);
      if (static_cast<std::int32_t>(seen) > 0 && L::swap_if(&queue.count, seen, seen - 1) == seen) return true;
      const Wide front = L::load(&queue.front);
      if (front == L::load(&queue.back)) return false;
    }
  }

  /// The `number`th page that the class has ever needed.
  [[nodiscard]] MAPSIM_DEVICE Wide fresh_page(Word kind, Wide number) const {
    const Wide nth = number / Base::pages_of(kind);
    const Wide page = number % Base::pages_of(kind);
    if (nth >= this->chunks()) return 0;
    Word* const notice = this->template table<Word>(kind) + this->chunks() + nth;  // The chunk plus 2; 1 for none.
    Word told = 0;
    if (page == 0) {
      const Wide chunk = this->new_chunk();
      if (chunk != none) L::store(&this->header(chunk).state, kind);
      L::store(notice, told = narrow(chunk + 2));
    }
    while (told == 0 && (told = L::load(notice)) == 0) L::wait(notice, 0);
    return told == 1 ? 0 : this->page_at(told - 2, kind, page);
  }
};

}  // namespace mapsim::device
