#include "analysis/explain/piles.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "sim/recorded_state.hpp"

namespace mapsim {
namespace {

/// Fewer rises may be the first step's set-up, and chance.
constexpr std::size_t fewest_rises = 3;
constexpr std::size_t no_step = ~std::size_t{0};

Bytes rise_from(Bytes before, Bytes after) { return after - std::min(before, after); }

/// Adds up blocks by their line of code.
class LineTotals {
 public:
  LineTotals(const Trace& trace, Sites& sites) : trace_{trace}, sites_{sites} {}

  void add(std::uint32_t buffer, double sign = 1) {
    const Bytes size = trace_.buffers[buffer].size;
    auto& [total, largest] = lines_.try_emplace(sites_.line(buffer), 0, buffer).first->second;
    total += sign * static_cast<double>(size.count);
    if (size > trace_.buffers[largest].size) largest = buffer;
  }

  /// Names the largest block of the line with the highest total. There must be one.
  [[nodiscard]] Pile pile(Bytes per_step, Bytes total) const {
    const std::uint32_t block =
        std::ranges::max_element(lines_, {}, [](const auto& line) { return line.second.first; })->second.second;
    return {per_step, total, sites_.id(block), sites_.show(block)};
  }

 private:
  const Trace& trace_;
  Sites& sites_;
  std::map<FrameId, std::pair<double, std::uint32_t>> lines_;
};

template <class Visit>
void for_each_block(const Trace& trace, const Step& step, const Visit& visit) {
  for (const Event& event : std::span{trace.events}.subspan(step.begin, step.end - step.begin)) {
    if (event.op == Op::alloc && event.route != Route::nobody) visit(event.subject);
  }
}

/// Garbage is the blocks that one line leaves in several steps, and that are then freed together while the steps go on.
class GarbageSearch {
 public:
  GarbageSearch(const Trace& trace, const Steps& steps, Sites& sites)
      : trace_{trace}, sites_{sites}, born_(trace.buffers.size(), no_step), is_garbage_(trace.buffers.size()) {
    for (std::size_t step = 0; step < steps.all.size(); ++step)
      for_each_block(trace, steps.all[step], [&](std::uint32_t buffer) { born_[buffer] = step; });
    std::vector<std::uint32_t> freed;  // Since the latest request.
    std::size_t now = no_step;
    for (const Event& event : trace.events) {
      if (event.op == Op::free && born_[event.subject] != no_step) freed.push_back(event.subject);
      if (event.op != Op::alloc || born_[event.subject] == no_step) continue;
      if (freed.size() > 1) collect(freed, now);
      freed.clear();
      now = born_[event.subject];
    }
    // What is freed at almost every step does not pile up.
    if (collections_ * 2 > steps.all.size()) largest_.reset();
    // The steps since the last collection may just wait for the next.
    if (!largest_ || steps.all.size() - last_collection_ > longest_wait_ * 2) return;
    for (std::uint32_t buffer = 0; buffer < born_.size(); ++buffer) {
      if (born_[buffer] != no_step && born_[buffer] >= last_collection_ && lines_.contains(sites.line(buffer)))
        is_garbage_[buffer] = true;
    }
  }

  [[nodiscard]] const std::optional<Pile>& largest() const { return largest_; }
  [[nodiscard]] bool is_garbage(std::uint32_t buffer) const { return is_garbage_[buffer]; }

 private:
  void collect(std::span<const std::uint32_t> freed, std::size_t now) {
    std::map<FrameId, std::set<std::size_t>> births;  // The earlier steps whose blocks are freed.
    for (const std::uint32_t buffer : freed) {
      if (born_[buffer] < now) births[sites_.line(buffer)].insert(born_[buffer]);
    }
    // Without stacks all blocks are of one line, so more steps must agree.
    std::erase_if(births, [&](const auto& line) { return line.second.size() < (sites_.has_stacks() ? 2U : 3U); });
    if (births.empty()) return;

    LineTotals totals{trace_, sites_};
    std::set<std::size_t> steps;
    Bytes older;
    Bytes newest;
    for (const std::uint32_t buffer : freed) {
      if (!births.contains(sites_.line(buffer))) continue;
      if (born_[buffer] == now) {
        newest += trace_.buffers[buffer].size;
        continue;
      }
      older += trace_.buffers[buffer].size;
      steps.insert(born_[buffer]);
      totals.add(buffer);
      is_garbage_[buffer] = true;
    }
    for (const auto& line : births) lines_.insert(line.first);
    const std::size_t wait = now - *steps.begin();
    const Bytes per_step = older / wait;
    const Bytes total = older + std::min(newest, per_step);  // The step's own temporaries may be freed with it.
    if (!largest_ || total > largest_->total) largest_ = totals.pile(per_step, total);
    ++collections_;
    last_collection_ = now;
    longest_wait_ = std::max(longest_wait_, wait + 1);
  }

  const Trace& trace_;
  Sites& sites_;
  std::vector<std::size_t> born_;  // By buffer: its step.
  std::vector<bool> is_garbage_;
  std::set<FrameId> lines_;
  std::optional<Pile> largest_;
  std::size_t collections_ = 0;
  std::size_t last_collection_ = 0;
  std::size_t longest_wait_ = 0;
};

/// A step's blocks that are still live at the last request, before any tearing down. The first step sets things up, and
/// a block may well outlive one step, so the leak must show in two other steps, and in what is live at their starts.
std::optional<Pile> find_leak(const Trace& trace, const std::vector<StepMemory>& steps, const GarbageSearch& garbage,
                              Sites& sites) {
  const std::size_t last = steps.size() - 1;
  std::size_t end = steps[last].events.end;
  const std::vector<Life> at_end = lives_after(trace, end);
  while (end > steps[last].events.begin && trace.events[end - 1].op != Op::alloc) --end;
  const std::vector<Life> at_last_request = lives_after(trace, end);

  const std::size_t sure = last > 2 ? last - 2 : 1;  // The steps from 1 on whose blocks are not just being handed on.
  std::vector<Bytes> kept(steps.size());
  LineTotals totals{trace, sites};
  for (std::size_t step = 1; step < last + (steps[last].events.is_whole ? 1 : 0); ++step) {
    const std::vector<Life>& lives = step == last || last == 2 ? at_end : at_last_request;
    for_each_block(trace, steps[step].events, [&](std::uint32_t buffer) {
      if (lives[buffer] == Life::none || garbage.is_garbage(buffer)) return;
      kept[step] += trace.buffers[buffer].size;
      if (step <= sure) totals.add(buffer);
    });
  }
  const auto leaky = static_cast<std::size_t>(std::ranges::count_if(kept, [](Bytes size) { return size != 0_B; }));
  const Bytes left = std::accumulate(kept.begin() + 1, kept.begin() + 1 + static_cast<std::ptrdiff_t>(sure), 0_B);
  const bool is_regular = leaky >= 2 && (leaky >= 5 || leaky * 3 >= (last - 1) * 2);
  if (!is_regular || left == 0_B || rise_from(steps[1].at_start, steps[last].at_start) * 2 < left) return std::nullopt;
  return totals.pile(left / sure, left / sure * last);
}

/// Layers that keep a little pile up as a leak does. But their blocks are freed when the pass ends.
bool may_be_layers(const Trace& trace, const std::vector<StepMemory>& steps, const Pile& leak, Sites& sites) {
  const std::vector<Life> lives = lives_after(trace, trace.events.size());
  bool trains = false;
  Bytes left;
  for (const StepMemory& step : std::span{steps}.subspan(1)) {
    for_each_block(trace, step.events, [&](std::uint32_t buffer) {
      const Purpose purpose = sites.purpose(buffer);
      trains |= purpose == Purpose::gradients || purpose == Purpose::temporaries;
      if (lives[buffer] != Life::none) left += trace.buffers[buffer].size;
    });
  }
  return !trains && left * 2 < leak.total;
}

/// The median rise of `level` from one whole step to the next, if at least four in five are rises.
std::optional<Bytes> steady_rise(std::span<const StepMemory> steps, Bytes StepMemory::*level) {
  std::vector<Bytes> rises;
  for (std::size_t i = 1; i < steps.size(); ++i) {
    if (steps[i].*level > steps[i - 1].*level) rises.push_back(steps[i].*level - steps[i - 1].*level);
  }
  if (rises.size() < fewest_rises || rises.size() * 5 < (steps.size() - 1) * 4) return std::nullopt;
  std::ranges::sort(rises);
  return rises[rises.size() / 2];
}

/// What steps hand on grows, as a KV cache does that is copied to a larger one. Else what they need at their peak may.
std::optional<Pile> find_growing(const Trace& trace, std::span<const StepMemory> steps, Bytes piled_per_step,
                                 Sites& sites) {
  if (!steps.back().events.is_whole) steps = steps.first(steps.size() - 1);
  for (const auto level : {&StepMemory::at_end, &StepMemory::peak_requested}) {
    const auto rise = steady_rise(steps, level);
    if (!rise || *rise <= piled_per_step * 2) continue;
    // The first step sets things up, and the last may tear them down.
    const StepMemory& from = steps[1];
    const StepMemory& to = *std::ranges::max_element(steps.subspan(1), {}, level);
    LineTotals totals{trace, sites};
    bool has_blocks = false;
    for (const StepMemory* step : {&from, &to}) {
      const std::vector<Life> lives = lives_after(trace, step->events.end);
      for_each_block(trace, step->events, [&](std::uint32_t buffer) {
        if (level == &StepMemory::at_end && lives[buffer] == Life::none) return;
        totals.add(buffer, step == &to ? 1 : -1);
        has_blocks = true;
      });
    }
    const Bytes per_step = *rise - piled_per_step;
    const Bytes total = std::min(per_step * (steps.size() - 1), rise_from(from.*level, to.*level) + per_step);
    if (has_blocks) return totals.pile(per_step, total);
  }
  return std::nullopt;
}

}  // namespace

void add_piles(Growth& growth, const Trace& trace, const Steps& steps, Sites& sites) {
  const GarbageSearch garbage{trace, steps, sites};
  growth.garbage = garbage.largest();
  const auto rises = [](const StepMemory& step) { return step.events.is_whole && step.at_end > step.at_start; };
  if (static_cast<std::size_t>(std::ranges::count_if(growth.steps, rises)) >= fewest_rises)
    growth.leak = find_leak(trace, growth.steps, garbage, sites);
  if (growth.leak && steps.source == StepSource::period && may_be_layers(trace, growth.steps, *growth.leak, sites)) {
    growth.leak.reset();
    growth.doubt = Doubt::may_be_layers;
    return;
  }
  const Bytes piled = growth.leak.value_or(Pile{}).per_step + growth.garbage.value_or(Pile{}).per_step;
  growth.growing = find_growing(trace, growth.steps, piled, sites);
}

}  // namespace mapsim
