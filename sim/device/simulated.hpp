// The layer on which in-kernel managers run in the simulator. policies/device/manager.hpp describes its functions.
#pragma once

#include <utility>

#include "sim/device/scheduler.hpp"

namespace mapsim::warps {

struct Simulated {
  using Access = Scheduler::Access;
  template <class T>
  using Same = device::Same<T>;

  static constexpr bool has_malloc = false;

  template <class T>
  static T load(T* word) {
    const T value = *word;
    Scheduler::running().accessed(word, Access::load, value);
    return value;
  }
  template <class T>
  static void store(T* word, Same<T> value) {
    Scheduler::running().accessed(word, Access::store, *word = value);
  }
  template <class T>
  static T exchange(T* word, Same<T> value) {
    const T old = std::exchange(*word, value);
    Scheduler::running().accessed(word, Access::atomic, value);
    return old;
  }
  template <class T>
  static T add(T* word, Same<T> value) {
    return exchange(word, *word + value);
  }
  template <class T>
  static T fetch_or(T* word, Same<T> bits) {
    return exchange(word, *word | bits);
  }
  template <class T>
  static T fetch_and(T* word, Same<T> bits) {
    return exchange(word, *word & bits);
  }
  template <class T>
  static T swap_if(T* word, Same<T> expected, Same<T> value) {
    return exchange(word, *word == expected ? value : *word);
  }
  template <class T>
  static void wait(T* word, Same<T> seen) {
    if (*word == seen) Scheduler::running().sleep(word, seen, false);
  }
  template <class T>
  static void wait_turn(T* word, Same<T> seen) {
    if (*word == seen) Scheduler::running().sleep(word, seen, true);
  }

  static device::Word lane() { return Scheduler::running().lane(); }
  static device::Word warp() { return Scheduler::running().warp(); }
  static device::Word sm() { return Scheduler::running().sm(); }
  static device::Word slot() { return Scheduler::running().slot(); }

  // Lanes meet only on the same line, as CUDA demands. They are peers if they reach it in the same step.
  static device::Lanes peers(device::Wide key, const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return Scheduler::running().peers(site(file, line), key);
  }
  static device::Sums sum(device::Lanes lanes, device::Wide amount, const char* file = __builtin_FILE(),
                          unsigned line = __builtin_LINE()) {
    return Scheduler::running().sum(site(file, line), lanes, amount);
  }
  static device::Wide broadcast(device::Lanes lanes, device::Wide value, device::Word from,
                                const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return Scheduler::running().broadcast(site(file, line), lanes, value, from);
  }

 private:
  static std::uint64_t site(const char* file, unsigned line) { return device::address_of(file) << 16U | line; }
};

}  // namespace mapsim::warps
