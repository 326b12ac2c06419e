#include "analysis/evidence/first_step.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/evidence/later_steps.hpp"
#include "analysis/evidence/sites.hpp"
#include "sim/recorded_state.hpp"

namespace mapsim {
namespace {

/// A run of the optimiser's requests, with no other between them.
struct Turn {
  std::size_t begin = 0;  ///< Events.
  std::size_t end = 0;
  Bytes state;     ///< Made, and kept past the turn.
  Bytes replaced;  ///< Older blocks that were freed meanwhile, as by an optimiser that does not work in place.
};

bool is_optimisers(Purpose purpose) { return purpose == Purpose::optimiser_state || purpose == Purpose::temporaries; }

std::vector<Turn> turns_of(const Trace& trace, const std::vector<Purpose>& purposes) {
  std::vector<Turn> turns;
  std::optional<std::uint32_t> first;  // The open turn's first buffer.
  Bytes freed;
  for (std::size_t i = 0; i < trace.events.size(); ++i) {
    const Event& event = trace.events[i];
    if (event.op == Op::free && first && event.subject < *first) freed += trace.buffers[event.subject].device_size();
    if (event.op != Op::alloc) continue;
    if (!is_optimisers(purposes[event.subject])) {
      first.reset();
      continue;
    }
    if (!first) {
      first = event.subject;
      turns.push_back({i});
      freed = 0_B;
    }
    Turn& turn = turns.back();
    turn.end = i + 1;
    turn.replaced = freed;
    if (purposes[event.subject] == Purpose::optimiser_state) turn.state += trace.buffers[event.subject].device_size();
  }
  return turns;
}

std::size_t first_request_for(Purpose purpose, const Trace& trace, const std::vector<Purpose>& purposes,
                              std::size_t from = 0) {
  const auto events = std::span{trace.events}.subspan(from);
  const auto is_it = [&](const Event& event) { return event.op == Op::alloc && purposes[event.subject] == purpose; };
  return from + static_cast<std::size_t>(std::ranges::find_if(events, is_it) - events.begin());
}

/// Where the pass starts that ends at `end`: after the blocks that were made for good, and after the temporaries that
/// were gone before the first activation.
std::size_t start_of_pass(const Trace& trace, const std::vector<Purpose>& purposes, std::size_t from, std::size_t end) {
  const std::size_t forward = first_request_for(Purpose::activations, trace, purposes, from);
  const std::vector<Life> at_end = lives_after(trace, end);
  const std::vector<Life> at_forward = lives_after(trace, std::min(forward, end));
  const auto is_set_up = [&](const Event& event) {
    return event.op != Op::alloc || at_end[event.subject] != Life::none ||
           (forward < end && at_forward[event.subject] == Life::none);
  };
  while (from < std::min(forward, end) && is_set_up(trace.events[from])) ++from;
  return from;
}

/// Past the frees that follow `end`, as far as they are of the step's own blocks and not of the program's tearing down.
std::size_t with_last_frees(const Trace& trace, const std::vector<Purpose>& purposes, std::size_t end) {
  for (; end < trace.events.size() && !trace.events[end].is_request(); ++end) {
    const Event& event = trace.events[end];
    if (event.op != Op::free) continue;
    const Purpose purpose = purposes[event.subject];
    if (purpose == Purpose::optimiser_state || purpose == Purpose::parameters) break;
  }
  return end;
}

std::optional<StepToRepeat> told_by_stacks(const Trace& trace, const Steps& steps, const std::vector<Turn>& turns,
                                           std::vector<Purpose> purposes) {
  const auto makes_state = [&](const Turn& turn) {
    return turn.state > turn.replaced * 2 && turn.state > trace.peak_requested / 10'000;
  };
  const auto last = std::find_if(turns.rbegin(), turns.rend(), makes_state);
  if (last == turns.rend()) return std::nullopt;
  const auto is_later = [&](const Step& step) { return step.is_whole && step.begin >= last->end; };
  if (std::ranges::any_of(steps.all, is_later)) return std::nullopt;

  const std::optional<std::size_t> step =
      steps.source == StepSource::period ? std::nullopt : steps.holding(last->begin);
  const std::size_t begin = start_of_pass(trace, purposes, step ? steps.all[*step].begin : 0, last->begin);
  const auto requests = [&](std::size_t from, std::size_t to) {
    return std::ranges::count_if(std::span{trace.events}.subspan(from, to - from), &Event::is_request);
  };
  const auto others = std::ranges::count_if(
      std::span{trace.events}.subspan(begin, last->begin - begin),
      [&](const Event& event) { return event.op == Op::alloc && !is_optimisers(purposes[event.subject]); });
  const bool has_backward = first_request_for(Purpose::gradients, trace, purposes, last->end) < trace.events.size();
  if (has_backward && requests(last->end, trace.events.size()) * 10 >= others * 7) return std::nullopt;

  const std::size_t end = with_last_frees(trace, purposes, last->end);
  const auto add_state = [&](Bytes sum, const Turn& turn) {
    return turn.begin >= begin && turn.end <= end ? sum + turn.state : sum;
  };
  return StepToRepeat{begin, end, std::move(purposes), std::accumulate(turns.begin(), turns.end(), 0_B, add_state)};
}

/// Without stacks, sizes tell. Parameters are made before the first free, and stay. A gradient has its parameter's
/// size, and so has each block of state, which comes after it.
std::optional<StepToRepeat> told_by_sizes(const Trace& trace, const std::vector<Purpose>& by_stacks) {
  constexpr std::size_t fewest_blocks = 2;
  const auto first_free = std::ranges::find(trace.events, Op::free, &Event::op);
  const auto set_up = trace.live_at_start +
                      static_cast<std::size_t>(std::count_if(trace.events.begin(), first_free,
                                                             [](const Event& event) { return event.is_request(); }));
  const std::vector<Life> at_end = lives_after(trace, trace.events.size());
  StepToRepeat step{.end = trace.events.size(), .purposes = std::vector(trace.buffers.size(), Purpose::other)};
  std::map<Bytes, std::size_t> without_gradient;  // How many parameters have each size.
  Bytes parameters;
  std::size_t count = 0;
  for (std::size_t buffer = 0; buffer < set_up; ++buffer) {
    if (at_end[buffer] == Life::none) continue;
    step.purposes[buffer] = Purpose::parameters;
    ++without_gradient[trace.buffers[buffer].size];
    ++count;
    parameters += trace.buffers[buffer].device_size();
  }

  const auto last_kept = std::find_if(trace.events.rbegin(), trace.events.rend(), [&](const Event& event) {
    return event.op == Op::alloc && at_end[event.subject] != Life::none;
  });
  const std::vector<Life> lives = lives_after(trace, static_cast<std::size_t>(trace.events.rend() - last_kept));
  std::map<Bytes, std::size_t> without_state = without_gradient;
  std::size_t with_state = 0;
  for (std::size_t buffer = set_up; buffer < trace.buffers.size(); ++buffer) {
    const auto alike = without_gradient.find(trace.buffers[buffer].size);
    if (lives[buffer] == Life::none || alike == without_gradient.end() || by_stacks[buffer] == Purpose::activations)
      continue;
    if (alike->second != 0) {
      --alike->second;
      step.purposes[buffer] = Purpose::gradients;
    } else if (at_end[buffer] != Life::none) {
      step.purposes[buffer] = Purpose::optimiser_state;
      step.state += trace.buffers[buffer].device_size();
      if (std::size_t& left = without_state[alike->first]; left != 0) {
        --left;
        ++with_state;
      }
    }
  }
  if (with_state < fewest_blocks || with_state * 4 < count * 3 || step.state * 2 < parameters) return std::nullopt;
  step.begin = start_of_pass(trace, step.purposes, 0, step.end);
  return step;
}

FirstStep repeated(const Trace& trace, const Symbols& symbols, const StepToRepeat& step) {
  auto later = std::make_shared<const Run>(with_later_steps(trace, symbols, step));
  const Bytes peak = std::max(peak_live(later->trace), peak_live(trace));
  return {step.state, std::move(later), peak};
}

}  // namespace

std::optional<FirstStep> first_step_of(const Trace& trace, const Symbols& symbols, const Steps& steps) {
  if (std::ranges::count(trace.events, Op::attempt, &Event::op) != 0) return std::nullopt;
  Sites sites{trace, symbols};
  std::vector<Purpose> purposes(trace.buffers.size());
  for (std::uint32_t buffer = 0; buffer < purposes.size(); ++buffer) purposes[buffer] = sites.purpose(buffer);
  if (const std::vector<Turn> turns = turns_of(trace, purposes); !turns.empty()) {
    const auto step = told_by_stacks(trace, steps, turns, std::move(purposes));
    return step ? std::optional{repeated(trace, symbols, *step)} : std::nullopt;
  }
  if (std::ranges::count_if(steps.all, &Step::is_whole) >= 2) return std::nullopt;

  // Sizes may match by chance, so they count only where the later steps would need clearly more.
  if (const auto step = told_by_sizes(trace, purposes)) {
    FirstStep first = repeated(trace, symbols, *step);
    if (first.later_peak > peak_live(trace) + peak_live(trace) / 20) return first;
  }
  const auto has = [&](Purpose purpose) { return first_request_for(purpose, trace, purposes) < trace.events.size(); };
  if (has(Purpose::parameters) && has(Purpose::gradients) && trace.live_at_start == 0) return FirstStep{};
  return std::nullopt;
}

}  // namespace mapsim
