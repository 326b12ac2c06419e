#include "sim/machine/gates.hpp"

namespace mapsim {

Ticket Gates::issue(const Marks& awaited) {
  under_way_.emplace(++serial_, Work{awaited});
  return serial_;
}

Ticket Gates::join(Ticket one, Ticket other) {
  if (one == other || !is_under_way(one)) return other;
  if (!is_under_way(other)) return one;
  Work both{.open_parts = 2};
  ++serial_;
  for (const Ticket ticket : {one, other}) {
    Work& part = under_way_.at(ticket);
    part.joins.push_back(serial_);
    both.awaited.raise_to(part.awaited);
  }
  under_way_.emplace(serial_, std::move(both));
  return serial_;
}

void Gates::close(Ticket ticket) {
  closing_.push_back(ticket);
  while (!closing_.empty()) {
    const auto found = under_way_.find(closing_.back());
    closing_.pop_back();
    if (--found->second.open_parts != 0) continue;
    const Work ended = std::move(found->second);
    under_way_.erase(found);
    closing_.insert(closing_.end(), ended.joins.begin(), ended.joins.end());
    for (const Wait& wait : ended.waits) lodge(wait);
  }
}

void Gates::reach(const Marks& done) {
  done_ = done;
  relodge_up_to(by_fetched_, done.fetched);
  relodge_up_to(by_evicted_, done.evicted);
}

void Gates::relodge_up_to(std::multimap<double, Wait>& waits, double mark) {
  while (!waits.empty() && waits.begin()->first <= mark) lodge(waits.extract(waits.begin()).mapped());
}

Marks Gates::awaited_by(Ticket ticket) const {
  const auto found = under_way_.find(ticket);
  return found == under_way_.end() ? Marks{} : found->second.awaited;
}

bool Gates::is_open(Gate& gate) const {
  while (!gate.tickets.empty() && !is_under_way(gate.tickets.back())) gate.tickets.pop_back();
  return gate.tickets.empty() && done_.fetched >= gate.fetched && done_.evicted >= gate.evicted;
}

void Gates::lodge(const Wait& wait) {
  Gate& gate = *wait.gate;
  if (is_open(gate)) {
    opened_.push_back(wait);
  } else if (!gate.tickets.empty()) {
    under_way_.at(gate.tickets.back()).waits.push_back(wait);
  } else if (done_.fetched < gate.fetched) {
    by_fetched_.emplace(gate.fetched, wait);
  } else {
    by_evicted_.emplace(gate.evicted, wait);
  }
}

std::vector<Waiter*> Gates::take_opened() {
  std::ranges::sort(opened_, {}, &Wait::serial);
  std::vector<Waiter*> waiters(opened_.size());
  std::ranges::transform(opened_, waiters.begin(), &Wait::waiter);
  opened_.clear();
  return waiters;
}

}  // namespace mapsim
