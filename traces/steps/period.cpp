// Loops nest: layers in a step, steps in an epoch. Layers repeat with a break at each step, or inside one call of the
// model, so the step is the shortest loop that does neither.
#include "traces/steps/period.hpp"

#include <algorithm>
#include <span>

#include "traces/flat_map.hpp"
#include "traces/steps/loops.hpp"

namespace mapsim {
namespace {

constexpr double few_misses = 0.003;  // Fewer than the ends of a model make among its layers.

std::vector<Asked> requests_of(const Trace& trace) {
  std::vector<Asked> requests;
  requests.reserve(trace.buffers.size() - trace.live_at_start);
  Bytes live;
  for (const Buffer& buffer : std::span{trace.buffers}.first(trace.live_at_start)) live += buffer.size;
  for (std::uint32_t i = 0; i < trace.events.size(); ++i) {
    const Event& event = trace.events[i];
    if (event.is_request()) {
      const Bytes size = event.op == Op::alloc ? trace.buffers[event.subject].size : 0_B;
      requests.push_back({.event = i, .buffer = event.subject, .before = live, .after = live + size});
      live += size;
    } else if (event.op == Op::free) {
      live -= trace.buffers[event.subject].size;
      if (!requests.empty() && requests.back().frees++ == 0)
        requests.back().age = requests.back().buffer - event.subject;
    }
  }
  return requests;
}

/// By stack: 0, or a number for the one pass that it lies deep inside: a module in a module, backward, or the
/// optimiser.
std::vector<std::uint64_t> passes_of(const Trace& trace, const Symbols& symbols) {
  std::vector<std::uint64_t> passes(symbols.stack_count());
  std::vector<bool> is_known(passes.size());
  for (const Buffer& buffer : trace.buffers) {
    const std::uint32_t stack = index_of(buffer.stack);
    if (is_known[stack]) continue;
    is_known[stack] = true;
    const std::span<const FrameId> frames = symbols[StackId{stack}];
    int modules = 0;
    std::uint64_t callers = 0;  // In Python: the interpreter's own frames differ from call to call.
    for (std::size_t i = frames.size(); i-- > 0 && passes[stack] == 0;) {
      const Frame& frame = symbols[frames[i]];
      const std::string_view function = symbols[frame.function];
      const std::string_view file = symbols[frame.file];
      if (file.ends_with(".py")) callers = FlatMap::mix(callers ^ index_of(frames[i]));
      modules += function == "_call_impl" || function.starts_with("nn.Module: ") ? 1 : 0;
      const bool is_generated_pass = frame.line == 0 && (function == "forward" || function == "backward");
      if (modules == 2 || is_generated_pass || function.starts_with("torch::autograd::Engine::") ||
          (function == "wrapper" && file.ends_with("optimizer.py")))
        passes[stack] = FlatMap::mix(callers ^ (function.starts_with("torch::") ? 0 : index_of(frame.function))) | 1U;
    }
  }
  return passes;
}

/// The most regular one; of those that are regular enough, the one with far more repeats, else the widest.
Loop step_among(std::vector<Loop> loops) {
  if (loops.empty()) return {};
  const double widest = std::ranges::max(loops, {}, &Loop::cover).cover;
  std::erase_if(loops, [&](const Loop& loop) { return loop.cover < 0.7 * widest; });
  const double fewest = std::ranges::min(loops, {}, &Loop::misses).misses;
  std::erase_if(loops, [&](const Loop& loop) { return loop.misses > 1.5 * fewest + few_misses; });
  const auto repeats = [](const Loop& loop) { return loop.starts.size() - 1; };
  const std::size_t most = repeats(std::ranges::max(loops, {}, repeats));
  std::erase_if(loops, [&](const Loop& loop) { return repeats(loop) * 2 <= most; });
  return std::ranges::max(loops, {}, &Loop::cover);
}

/// The first repeat starts in mid-step if a history is bounded, or if the first step begins in a way of its own. So
/// unless the last repeat ends with the trace, steps are moved to start where least is live.
void start_at_troughs(Indices& starts, std::span<const Asked> requests) {
  const std::int64_t end = starts.back();
  starts.pop_back();
  const std::int64_t length = starts.back() - starts[starts.size() - 2];
  const auto piece =
      requests.subspan(starts[starts.size() > 2 ? 1 : 0]).first(starts.size() > 2 ? starts[2] - starts[1] : length);
  const auto trough = std::ranges::min_element(piece, {}, &Asked::before);
  const Bytes swing = std::ranges::max(piece, {}, &Asked::after).after - trough->before;
  if (end - starts.back() != length && piece.front().before - trough->before > swing / 4) {
    const std::int64_t ahead = trough - piece.begin();
    const std::int64_t shift = ahead * 2 <= std::ssize(piece) ? ahead : ahead - std::ssize(piece);
    Indices moved;
    const auto add = [&](std::int64_t start) {
      if (start >= 0 && start < end) moved.push_back(static_cast<std::uint32_t>(start));
    };
    for (const std::uint32_t start : starts) add(start + shift);
    if (shift < 0) add(starts.back() + shift + length);
    if (moved.size() > 1) starts = std::move(moved);
  }
  starts.push_back(static_cast<std::uint32_t>(end));
}

}  // namespace

std::vector<std::uint32_t> periodic_bounds(const Trace& trace, const Symbols& symbols) {
  const std::vector<Asked> requests = requests_of(trace);
  const std::vector<std::uint64_t> passes = passes_of(trace, symbols);
  Loop loop = step_among(loops_of(trace, requests, passes));
  // What a program does after a refusal need not be like what it did before.
  const auto refused =
      std::ranges::find(requests, Op::attempt, [&](const Asked& request) { return trace.events[request.event].op; });
  if (loop.starts.empty() && requests.end() - refused > 1)
    loop = step_among(loops_of(trace, {requests.begin(), refused + 1}, passes));
  if (loop.starts.empty()) return {};
  start_at_troughs(loop.starts, requests);
  for (std::uint32_t& start : loop.starts)
    start = start < requests.size() ? requests[start].event : static_cast<std::uint32_t>(trace.events.size());
  return loop.starts;
}

}  // namespace mapsim
