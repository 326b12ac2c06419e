// What an allocator has to look at when it next empties its cache, so that it need not look at everything.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "core/ids.hpp"

namespace mapsim {

/// A private pool keeps its memory until it is closed, so its items wait here until then.
template <class Item>
class PoolBacklog {
 public:
  void add(Pool pool, const Item& item) { (is_due(pool) ? due_ : held_)[pool].insert(item); }

  void close(Pool pool) {
    if (pool == Pool::ordinary) return;
    closed_.insert(pool);
    due_.insert(held_.extract(pool));
  }

  [[nodiscard]] bool is_closed(Pool pool) const { return closed_.contains(pool); }
  /// Whether `empty_cache` applies to the pool.
  [[nodiscard]] bool is_due(Pool pool) const { return pool == Pool::ordinary || is_closed(pool); }

  /// Removes and returns the items of one pool, if it is due.
  std::vector<Item> take(Pool pool) {
    const auto node = due_.extract(pool);
    if (node.empty()) return {};
    return {node.mapped().begin(), node.mapped().end()};
  }

  /// Removes and returns the items of all pools that are due, pool by pool.
  std::vector<Item> take_all() {
    std::vector<Item> all;
    for (const auto& [pool, items] : due_) all.insert(all.end(), items.begin(), items.end());
    due_.clear();
    return all;
  }

 private:
  std::map<Pool, std::set<Item>> due_;
  std::map<Pool, std::set<Item>> held_;
  std::set<Pool> closed_;
};

}  // namespace mapsim
