// XMalloc (Huang et al., 2010): caches in front of CUDA's malloc. Lanes with small requests share one block. Five
// classes each keep four FIFOs of free blocks, which are refilled from superblocks of 16, which have a FIFO too.
//
// Departures: the FIFO is picked by a hash of the warp and lane, without the clock, so that a run can be repeated. A
// FIFO is a ring with two semaphores, in which a thread may wait for a slot that another is about to fill. The one for
// superblocks holds 256, which is assumed. Before it gives up, a thread tries the other three FIFOs.
#pragma once

#include "cuda.hpp"

namespace mapsim::device {

template <class L>
class XMalloc : public Design {
 public:
  static constexpr About about{"xmalloc", "", "XMalloc: merged warps and FIFOs of blocks, over CUDA's malloc",
                               "Against published times and rounds until full, on a TITAN V"};
  static constexpr Wide alignment = 8;
  MAPSIM_ANYWHERE static constexpr Wide cuda_bytes(Wide heap) {
    return heap - rounded(class_count * sizeof(Class), 256);
  }

  MAPSIM_ANYWHERE explicit XMalloc(const Heap& heap)
      : cuda_{heap.last(cuda_bytes(heap.bytes))}, classes_{pointer_to<Class>(heap.start)} {}

  [[nodiscard]] MAPSIM_DEVICE Wide malloc(Wide size) const {
    if (size >= merged_below) return take(size);
    const Lanes lanes = L::peers(address_of(classes_));
    const Sums sums = L::sum(lanes, rounded(size + 4, 8));
    const Wide shared = by_leader<L>(lanes, [&] {
      const Wide taken = take(sums.total + 4);
      if (taken != 0) L::store(pointer_to<Word>(taken), count_bits(lanes));
      return taken;
    });
    if (shared == 0) return 0;
    const Wide offset = 8 + sums.before;
    L::store(tag_of(shared + offset), narrow(offset + 1));
    return shared + offset;
  }

  MAPSIM_DEVICE void free(Wide block) const {
    Word tag = L::load(tag_of(block));
    if (tag % 2 != 0) {
      block -= tag - 1;
      if (L::add(pointer_to<Word>(block), ~Word{0}) != 1) return;
      tag = L::load(tag_of(block));
    }
    if (tag == 0) return cuda_.free(block - header);
    const Word kind = tag / (2 * per_superblock) - 1;
    const Word index = tag / 2 % per_superblock;
    const Wide superblock = block - offset_of(kind, index);
    if (!put(classes_[kind].blocks[pick()], superblock + index)) give_back(kind, superblock, 1);
  }

 private:
  static constexpr Wide merged_below = 256;
  static constexpr Wide header = 8;
  static constexpr Wide least_block = 512;
  static constexpr Word class_count = 5;
  static constexpr Word per_superblock = 16;
  static constexpr Word fifos = 4;
  static constexpr Word fifo_slots = 256;

  struct Fifo {
    alignas(32) Word filled;
    alignas(32) Word claimed;
    alignas(32) Word front;
    alignas(32) Word back;
    alignas(32) Wide slots[fifo_slots];
  };

  /// A block's entry is its superblock's address plus its index. A superblock starts with its count of blocks returned.
  struct Class {
    Fifo blocks[fifos];
    Fifo superblocks;
  };

  /// Odd: one more than the offset in a shared block. 0: CUDA's. Else the class and the index in the superblock.
  MAPSIM_DEVICE static Word* tag_of(Wide block) { return pointer_to<Word>(block - 4); }
  MAPSIM_DEVICE static Wide offset_of(Word kind, Wide index) { return 16 + index * (least_block << kind) + header; }
  MAPSIM_DEVICE static Word pick() { return ((L::warp() * warp_size + L::lane()) * 2654435761U >> 16U) % fifos; }

  MAPSIM_DEVICE static bool put(Fifo& fifo, Wide entry) {
    if (L::add(&fifo.claimed, 1) >= fifo_slots) {
      L::add(&fifo.claimed, ~Word{0});
      return false;
    }
    Wide* const slot = fifo.slots + L::add(&fifo.back, 1) % fifo_slots;
    for (Wide held = 0; (held = L::swap_if(slot, 0, entry)) != 0;) L::wait(slot, held);
    L::add(&fifo.filled, 1);
    return true;
  }

  MAPSIM_DEVICE static Wide get(Fifo& fifo) {
    if (take_up_to<L>(&fifo.filled, 1) == 0) return 0;
    const Wide entry = take_when_filled<L>(fifo.slots + L::add(&fifo.front, 1) % fifo_slots);
    L::add(&fifo.claimed, ~Word{0});
    return entry;
  }

  MAPSIM_DEVICE void give_back(Word kind, Wide superblock, Word count) const {
    if (L::add(pointer_to<Word>(superblock), count) + count != per_superblock) return;
    if (!put(classes_[kind].superblocks, superblock)) cuda_.free(superblock);
  }

  /// Returns the entry of a superblock's first block, and puts the others into `fifo`.
  MAPSIM_DEVICE Wide refill(Word kind, Fifo& fifo) const {
    Wide superblock = get(classes_[kind].superblocks);
    if (superblock == 0) superblock = cuda_.malloc(offset_of(kind, per_superblock) - header);
    if (superblock == 0) return 0;
    L::store(pointer_to<Word>(superblock), 0);
    Word index = 1;
    while (index < per_superblock && put(fifo, superblock + index)) ++index;
    if (index < per_superblock) give_back(kind, superblock, per_superblock - index);
    return superblock;
  }

  [[nodiscard]] MAPSIM_DEVICE Wide take(Wide size) const {
    const Word kind = doubling_class(size + header, least_block);
    if (kind >= class_count) {
      const Wide block = cuda_.malloc(size + header);
      if (block == 0) return 0;
      L::store(tag_of(block + header), 0);
      return block + header;
    }
    Fifo* const mine = classes_[kind].blocks;
    Wide entry = get(mine[pick()]);
    if (entry == 0) entry = refill(kind, mine[pick()]);
    for (Word other = 1; entry == 0 && other < fifos; ++other) entry = get(mine[(pick() + other) % fifos]);
    if (entry == 0) return 0;
    const Word index = entry % per_superblock;
    const Wide block = entry - index + offset_of(kind, index);
    L::store(tag_of(block), ((kind + 1) * per_superblock + index) * 2);
    return block;
  }

  Cuda<L> cuda_;
  Class* classes_;
};

}  // namespace mapsim::device
