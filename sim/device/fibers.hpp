// Stacks for simulated threads, and the switch from one to another.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

#include "sim/device/lazy_memory.hpp"

namespace mapsim::warps {

/// Where a fiber that is not running goes on.
using Context = void*;

class Fibers {
 public:
  /// Every fiber runs `body`, which never returns and never throws.
  Fibers(void (*body)(void*), void* argument) : body_{body}, argument_{argument} {}
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  /// Makes room for `count` fibers in all. Throws InputError.
  void reserve(std::size_t count);
  /// One that rests, else a new one.
  Context spare();
  /// Saves the caller's place in `from`, and returns when some fiber goes on there.
  void jump(Context& from, Context to);
  /// The same, for a caller that becomes spare.
  void rest(Context to) { jump(resting_.emplace_back(), to); }

 private:
  struct Entry;

  void (*body_)(void*);
  void* argument_;
  std::list<LazyMemory> memory_;
  std::vector<char*> stacks_;
  std::size_t used_ = 0;
  std::vector<Context> resting_;
  Context* leaving_ = nullptr;
};

}  // namespace mapsim::warps
