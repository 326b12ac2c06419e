// Bitmaps of what is in use, over any layer. A set bit is taken.
#pragma once

#include "basics.hpp"

namespace mapsim::device {

/// Takes one of `count` bits, trying `start` first. The caller has reserved one, so there is one. From a full word it
/// moves on by growing steps, `leaps` times, and then word by word.
template <class L>
MAPSIM_DEVICE Wide claim_bit(Word* words, Wide count, Wide start, Word leaps = 0) {
  Wide index = start / 32;
  Word place = start % 32;
  for (Wide step = 1;;) {
    const Word old = L::fetch_or(words + index, narrow(bit(place)));
    if ((old & bit(place)) == 0) return index * 32 + place;
    Wide clear = ~old & low_bits(count - index * 32);
    while (clear == 0) {
      index = (index + (step <= leaps ? step++ : 1)) % units(count, 32);
      clear = ~L::load(words + index) & low_bits(count - index * 32);
    }
    // Lanes that collided choose apart.
    for (Word skip = L::lane() % count_bits(clear); skip != 0; --skip) clear &= clear - 1;
    place = lowest_bit(clear);
  }
}

template <class L>
MAPSIM_DEVICE void clear_bit(Word* words, Wide index) {
  L::fetch_and(words + index / 32, ~narrow(bit(index % 32)));
}

/// The first run of `length` clear bits between `from` and `count`, or `none`. The caller holds a lock.
template <class L>
MAPSIM_DEVICE Wide find_run(Wide* words, Wide count, Wide from, Wide length) {
  Wide run = 0;
  for (Wide at = from; at < count;) {
    Wide word = L::load(words + at / 64) >> (at % 64);
    for (Wide left = lesser(64 - at % 64, count - at); left != 0;) {
      const bool is_taken = word % 2 != 0;
      const Wide others = is_taken ? ~word : word;
      const Wide alike = others == 0 ? left : lesser(left, lowest_bit(others));
      run = is_taken ? 0 : run + alike;
      at += alike;
      if (run >= length) return at - run;
      left -= alike;
      word >>= alike % 64;
    }
  }
  return none;
}

template <class L>
MAPSIM_DEVICE void mark_run(Wide* words, Wide first, Wide length, bool is_taken) {
  for (Wide at = first; at < first + length; at = (at / 64 + 1) * 64) {
    const Wide bits = low_bits(first + length - at) << (at % 64);
    is_taken ? L::fetch_or(words + at / 64, bits) : L::fetch_and(words + at / 64, ~bits);
  }
}

}  // namespace mapsim::device
