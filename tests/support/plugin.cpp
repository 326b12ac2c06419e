// A plug-in as a user would write it, from the installed headers: policies with one fault each, and sound ones.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <mapsim/policies/allocator.hpp>
#include <mapsim/policies/migration.hpp>
#include <mapsim/policies/placement.hpp>
#include <mapsim/traces/workload.hpp>
#include <set>

namespace {

using namespace mapsim;

enum class Fault : std::uint8_t {
  none,
  hoards,
  overlaps,
  misaligns,
  skimps,
  races,
  hurries,
  orders_streams,
  leaks,
  wavers,
  invents,
  frees_early,
  frees_twice,
  refuses,
  lies,
  throws,
  crashes,
  aborts,
  exits,
  spins,
  sleeps,
};

/// A segment for each block. Freed ones wait for the same size and stream.
template <Fault fault>
class Cache final : public Allocator {
 public:
  Cache(Driver& driver, const Settings& /*settings*/) : driver_{driver} {}

  std::optional<Block> allocate(const Request& request) override {
    static std::uint64_t calls = 0;
    if (fault == Fault::none) std::cout << "chatter\n" << std::flush;
    if (fault == Fault::refuses && request.size > 3_MiB) return std::nullopt;
    if (fault == Fault::throws && request.pool != Pool::ordinary) throw std::runtime_error{"no pools here"};
    if (fault == Fault::crashes && live_ == 2) std::raise(SIGSEGV);
    if (fault == Fault::overlaps && live_ != 0 && request.size <= last_.size) return last_;
    Bytes size = round_up(request.size, 512_B);
    if (fault == Fault::skimps) size = std::max(round_down(request.size, 512_B), 512_B);
    if (fault == Fault::wavers) size += 512_B * ++calls;
    if (auto cached = idle_.extract(key_of(size, request.stream))) {
      last_ = cached.mapped();
      for (const Stream freer : freers_) driver_.wait(request.stream, driver_.fence(freer));
    } else if (const auto segment = driver_.malloc(size)) {
      last_ = {segment->address, size, static_cast<std::uint64_t>(segment->handle)};
    } else {
      return std::nullopt;
    }
    ++live_;
    if (fault == Fault::misaligns && request.size > 1_MiB) return Block{last_.address + 8_B, size, last_.token};
    return last_;
  }

  std::optional<Block> retry(const Request& request) override {
    const auto block = Allocator::retry(request);
    return block || fault != Fault::invents ? block : Block{{4096}, round_up(request.size, 512_B)};
  }

  void release(const Block& block, Stream stream) override {
    --live_;
    for (volatile bool spinning = fault == Fault::spins; spinning;) continue;
    if (fault == Fault::sleeps) ::pause();
    if (fault == Fault::exits) std::_Exit(0);
    if (fault == Fault::aborts) {
      std::cerr << "an assertion\nhas failed\n";
      std::abort();
    }
    if (waits_on_gpu) freers_.insert(stream);
    if (fault != Fault::leaks) idle_.insert({key_of(block.size, stream), block});
  }

  void empty_cache() override {
    if (fault == Fault::hoards) return;
    if (fault == Fault::frees_early && live_ == 1 && idle_.empty()) give_back(last_);
    for (const auto& entry : idle_) give_back(entry.second);
    if (fault != Fault::frees_twice) idle_.clear();
  }

  [[nodiscard]] std::vector<FreeBlock> free_blocks() const override {
    return std::vector<FreeBlock>(fault == Fault::lies ? 1 : 0, {last_.address, last_.size});
  }

  [[nodiscard]] bool is_stream_ordered() const override { return fault == Fault::orders_streams; }

 private:
  static constexpr bool waits_on_gpu = fault == Fault::hurries || fault == Fault::orders_streams;

  static std::pair<Bytes, Stream> key_of(Bytes size, Stream stream) {
    return {size, fault == Fault::races || waits_on_gpu ? Stream{} : stream};
  }
  void give_back(const Block& block) { driver_.free({block.address, block.size, Handle{block.token}}); }

  Driver& driver_;
  std::multimap<std::pair<Bytes, Stream>, Block> idle_;
  std::set<Stream> freers_;
  Block last_;
  int live_ = 0;
};

template <Fault fault>
void add(const char* name) {
  Registration<Allocator, Cache<fault>>{{name, "For tests", "not checked"}};  // NOLINT(bugprone-unused-raii)
}

/// Maps a handle for each block, and unmaps it at the free with no wait.
struct Unmapper final : Allocator {
  Unmapper(Driver& driver, const Settings& /*settings*/) : driver_{driver} {}
  std::optional<Block> allocate(const Request& request) override {
    const Bytes size = round_up(request.size, driver_.granularity());
    const auto handle = driver_.create(size);
    if (!handle) return std::nullopt;
    const VirtualAddress address = driver_.reserve(size, std::nullopt);
    driver_.map(address, size, *handle);
    driver_.set_access(address, size);
    driver_.release(*handle);
    return Block{address, size};
  }
  void release(const Block& block, Stream /*stream*/) override { driver_.unmap(block.address, block.size); }
  Driver& driver_;
};

const Parameter<std::int64_t> tier{"tier", 1, {0, 9}, "Where all goes"};

/// With a tier that the machine lacks, it breaks a rule.
struct Far final : Placement {
  explicit Far(const Settings& settings) : tier_{static_cast<std::size_t>(settings[tier])} {}
  void place(const Landing& landing, std::span<const Tier> /*tiers*/, std::vector<Portion>& portions) override {
    portions.push_back({tier_, landing.range.size()});
  }
  std::size_t tier_;
};

/// Fetches what a kernel writes, without making room.
struct Greedy final : Migration {
  Greedy(Tiers& tiers, const Settings& /*settings*/) : tiers_{tiers} {}
  bool before(const Launch& launch) override {
    for (const Use& use : launch.uses) {
      tiers_.each(use.range.widened(tiers_.grain()), [&](Range part, std::size_t where) {
        if (use.writes && where != 0) tiers_.exchange(part, {}, Timing::in_turn);
      });
    }
    return false;
  }
  Tiers& tiers_;
};

const Parameter<std::int64_t> rungs{"rungs", 3, {1, 100}, "Each is 1 MiB larger"};

struct Ladder final : Workload {
  explicit Ladder(const Settings& settings) : rungs_{settings[rungs]} {}
  void run(workloads::Program& program) override {
    workloads::Array previous;
    for (std::int64_t rung = 1; rung <= rungs_; ++rung) {
      const workloads::Array next = program.allocate("rung", static_cast<double>(rung << 20));
      program.kernel("climb", {previous.read(), next.write()});
      previous = next;
    }
  }
  std::int64_t rungs_;
};

const Registration<Placement, Far> far{{"far", "For tests", "not checked"}, tier};
const Registration<Migration, Greedy> greedy{{"far", "For tests", "not checked"}};
const Registration<Workload, Ladder> ladder{{"ladder", "For tests", "not checked"}, rungs};
const Registration<Allocator, Unmapper> unmapper{{"unmaps-early", "For tests", "not checked"}};

/// The environment lets a test see whether this code ran, and add a name of its choice.
const bool is_loaded = [] {
  if (const char* path = std::getenv("PLUGIN_TOUCHES")) std::ofstream{path} << "ran";
  if (const char* name = std::getenv("PLUGIN_ADDS")) add<Fault::none>(name);
  if (const char* words = std::getenv("PLUGIN_THROWS")) throw std::runtime_error{words};
  add<Fault::none>("sound");
  add<Fault::hoards>("hoards");
  add<Fault::overlaps>("overlaps");
  add<Fault::misaligns>("misaligns");
  add<Fault::skimps>("skimps");
  add<Fault::races>("races");
  add<Fault::hurries>("hurries");
  add<Fault::orders_streams>("orders-streams");
  add<Fault::leaks>("leaks");
  add<Fault::wavers>("wavers");
  add<Fault::invents>("invents");
  add<Fault::frees_early>("frees-early");
  add<Fault::frees_twice>("frees-twice");
  add<Fault::refuses>("refuses");
  add<Fault::lies>("lies");
  add<Fault::throws>("throws");
  add<Fault::crashes>("crashes");
  add<Fault::aborts>("aborts");
  add<Fault::exits>("exits");
  add<Fault::spins>("spins");
  add<Fault::sleeps>("sleeps");
  return true;
}();

}  // namespace
