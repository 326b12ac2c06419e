#include "capture/observer/values/peers.hpp"

#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>

#include "capture/observer/collectives.hpp"
#include "capture/observer/values/rules.hpp"

namespace mapsim::observer {
namespace {

using capture::Exchange;
using What = Exchange::What;

/// By ncclDataType_t. Unsigned numbers add up as signed ones do.
constexpr std::array nccl_types{at::kChar,   at::kByte,     at::kInt,           at::kInt,
                                at::kLong,   at::kLong,     at::kHalf,          at::kFloat,
                                at::kDouble, at::kBFloat16, at::kFloat8_e4m3fn, at::kFloat8_e5m2};

std::shared_ptr<Block> block_holding(const void* address) { return block_at(reinterpret_cast<std::uint64_t>(address)); }

class PeerExchange {
 public:
  PeerExchange(const Exchange& exchange, const Call& call) : exchange_{exchange}, call_{call} {}

  void run() const {
    const bool is_of_pair = call_.collective == Collective::send || call_.collective == Collective::receive;
    const bool knows_ranks = call_.group.stride != 0;
    if (is_of_pair && knows_ranks) return pass_between_pair();
    switch (exchange_.what) {
      case What::reduce: return repeat(exchange_.from, exchange_.bytes, 1);
      case What::all_gather: return repeat(exchange_.from, exchange_.bytes, call_.group.size);
      case What::all_to_all: return repeat(exchange_.from, exchange_.bytes * call_.group.size, 1);
      case What::reduce_scatter:
        return repeat(static_cast<const char*>(exchange_.from) + call_.own_rank * exchange_.bytes, exchange_.bytes, 1);
      case What::broadcast:
        if (call_.collective != Collective::broadcast) return repeat(source_within_collective(), exchange_.bytes, 1);
        return knows_ranks ? broadcast() : repeat(exchange_.from, exchange_.bytes, 1);
      case What::send: last_sent = exchange_; return;
      case What::receive: return repeat(source_within_collective(), exchange_.bytes, 1);
    }
  }

 private:
  static inline thread_local Exchange last_sent;

  [[nodiscard]] at::ScalarType type() const { return nccl_types.at(exchange_.type); }
  [[nodiscard]] bool travels() const { return !is_fractional(type()) && exchange_.bytes <= most_computed_integers; }
  [[nodiscard]] int in_job(int rank) const { return static_cast<int>(call_.group.first + rank * call_.group.stride); }

  [[nodiscard]] bool fits(const std::shared_ptr<Block>& block) const {
    return block && block->size <= (is_fractional(type()) ? most_computed_floats : most_computed_integers);
  }

  [[nodiscard]] Values values_at(const void* address) const {
    const auto block = block_holding(address);
    return fits(block) ? values_in(*block) : absent;
  }

  /// PyTorch builds an all-to-all and some gathers from sends, receives and broadcasts.
  [[nodiscard]] const void* source_within_collective() const {
    if (call_.collective == Collective::all_to_all)
      return last_sent.bytes == exchange_.bytes ? last_sent.from : nullptr;
    const bool has_own_part = (call_.collective == Collective::gather || call_.collective == Collective::all_gather) &&
                              !call_.reads.empty() && call_.reads.front().nbytes() == exchange_.bytes;
    return has_own_part ? call_.reads.front().const_data_ptr() : nullptr;
  }

  /// The result is `times` copies of this rank's bytes.
  void repeat(const void* from, std::size_t bytes, std::size_t times) const {
    const auto target = block_holding(exchange_.to);
    if (!target) return;
    Values values = fits(target) ? values_at(from) : absent;
    if (values.are_there()) {
      for (std::size_t i = 0; i < times; ++i) std::memmove(static_cast<char*>(exchange_.to) + i * bytes, from, bytes);
      const Unobserved unobserved;
      if (exchange_.sums && c10::elementSize(type()) > 1)
        on_host(exchange_.to, bytes, type()).mul_(static_cast<std::int64_t>(call_.group.size));
      if (call_.group.size > 1) values = values.with({Knowledge::guessed, rule::peers});
    }
    set_values(*target, bytes * times, values);
  }

  /// Both ends count the messages of a channel alike.
  [[nodiscard]] std::string next_path(int sender, const std::string& receiver) const {
    static std::mutex mutex;
    static auto* const counts = new std::map<std::string, std::uint64_t>;
    const std::string channel = call_.group_name + "-" + std::to_string(sender) + "-" + receiver;
    const std::lock_guard lock{mutex};
    return std::string{the_observer->hook.mail_folder} + "/" + channel + "-" + std::to_string((*counts)[channel]++);
  }

  /// A file has one byte of Knowledge, and then the values if there are any.
  void post(const std::string& path) const {
    const Values values = values_at(exchange_.from);
    const std::string unfinished = path + ".part";
    std::ofstream{unfinished, std::ios::binary}
        .put(static_cast<char>(values.knowledge))
        .write(static_cast<const char*>(exchange_.from),
               values.are_there() ? static_cast<std::streamsize>(exchange_.bytes) : 0);
    std::rename(unfinished.c_str(), path.c_str());
  }

  void expect(int sender, const std::string& receiver) const {
    const std::string path = travels() ? next_path(sender, receiver) : "";
    const auto target = block_holding(exchange_.to);
    if (!target) return;
    const bool arrives = travels() && fits(target);
    set_values(*target, exchange_.bytes, arrives ? computed : absent);
    if (arrives) target->contents.awaited.push_back({sender, path, exchange_.to, exchange_.bytes});
  }

  void pass_between_pair() const {
    const int peer = in_job(call_.peer);
    const int own = in_job(call_.own_rank);
    {
      const InPython in_python;
      the_observer->hook.meet_peer(peer);
    }
    if (exchange_.what == What::receive) return expect(peer, std::to_string(own));
    if (travels()) post(next_path(own, std::to_string(peer)));
  }

  void broadcast() const {
    if (!travels()) return repeat(exchange_.from, exchange_.bytes, 1);
    const int root = in_job(exchange_.peer);
    if (exchange_.peer != call_.own_rank) return expect(root, "all");
    post(next_path(root, "all"));
    if (exchange_.from != exchange_.to) repeat(exchange_.from, exchange_.bytes, 1);
  }

  const Exchange& exchange_;
  const Call& call_;
};

Values fetch(const Mail& mail) {
  {
    const InPython in_python;
    if (!the_observer->hook.await_mail(mail.sender, mail.path.c_str())) return {Knowledge::guessed, rule::peers};
  }
  std::ifstream file{mail.path, std::ios::binary};
  const auto knowledge = static_cast<Knowledge>(file.get());
  if (!file.read(static_cast<char*>(mail.to), static_cast<std::streamsize>(mail.size))) return absent;
  return knowledge == Knowledge::computed ? computed : Values{Knowledge::guessed, rule::sent};
}

}  // namespace

std::unique_ptr<Call> batched_call(const Exchange& exchange) {
  const bool sends = exchange.what == What::send;
  if ((!sends && exchange.what != What::receive) || running_collective() != nullptr) return nullptr;
  auto call = std::make_unique<Call>();
  call->name = sends ? "c10d::send" : "c10d::recv_";
  call->collective = sends ? Collective::send : Collective::receive;
  call->peer = exchange.peer;
  call->bytes = exchange.bytes;
  take_latest_group(*call);
  const Unobserved unobserved;
  (sends ? call->reads : call->writes)
      .push_back(on_host(sends ? exchange.from : exchange.to, exchange.bytes, nccl_types.at(exchange.type)));
  return call;
}

void exchange_values(const Exchange& exchange) {
  if (const Call* const call = running_collective();
      call != nullptr && call->group.size != 0 && !the_observer->stand_in->was_captured()) {
    PeerExchange{exchange, *call}.run();
  } else if (const auto target = block_holding(exchange.to)) {
    set_values(*target, 0, absent);
  }
}

void fetch_mail(Block& block) {
  for (const Mail& mail : std::exchange(block.contents.awaited, {}))
    block.contents.values = block.contents.values.with(fetch(mail));
}

}  // namespace mapsim::observer
