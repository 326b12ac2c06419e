#include "sim/replay.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "policies/allocator.hpp"

namespace mapsim {
namespace {

/// The recorded state at the start, if `settings` are the recorded ones and the run does not start from nothing.
const Layout* start_for(const Run& run, const Settings& settings) {
  std::vector<std::string> unused;
  const bool same =
      run.recording && !run.recording->start.empty() && settings.same_tuning(recorded_settings(run, unused));
  return same ? &run.recording->start : nullptr;
}

/// What the driver held at `event` for requests that went straight to it.
Bytes held_outside_segments(const Run& run, std::size_t event) {
  const auto footprint = [&](std::uint32_t index) {
    const Buffer& buffer = run.trace.buffers[index];
    const bool went_straight = buffer.route() == Route::driver ||
                               (buffer.route() == Route::allocator && present(run.recording).at_driver_level);
    return went_straight ? malloc_footprint(buffer.size) : 0_B;
  };
  Bytes held;
  for (std::uint32_t buffer = 0; buffer < run.trace.live_at_start; ++buffer) held += footprint(buffer);
  for (const Event& past : std::span{run.trace.events}.first(event)) {
    if (past.op == Op::alloc) held += footprint(past.subject);
    if (past.op == Op::free) held -= footprint(past.subject);
  }
  return held;
}

void note_capacity(const Run& run, const ReplayOptions& options, Result& result) {
  if (!run.recording || options.capacity) return;
  if (result.capacity) {
    result.notes.push_back(
        fmt::format("the capacity of {} is what the recorded out-of-memory implies; change it with --capacity",
                    format_size(*result.capacity)));
  } else if (const std::size_t retries = run.recording->retries(run.trace); retries != 0) {
    result.notes.push_back(
        fmt::format("the recorded card was full at {}, and gave segments back; this replay has no limit, "
                    "so give the card's size with --capacity",
                    counted(retries, "request")));
  }
}

}  // namespace

Settings allocator_settings(const Spec& spec) {
  const auto& registry = Registry<Allocator>::global();
  Settings settings = registry.settings(spec);
  ModelledDriver driver;
  registry.find(spec.name).make(driver, settings);
  return settings;
}

Settings recorded_settings(const Run& run, std::vector<std::string>& notes) {
  const std::string presumed = run.presumed_allocator.empty() ? "torch" : run.presumed_allocator;
  const Spec recorded = Spec::parse(run.recording ? run.recording->allocator : presumed);
  const auto accepts = [](const Spec& spec) {
    try {
      allocator_settings(spec);
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  if (accepts(recorded)) return allocator_settings(recorded);

  Spec spec{recorded.name, {}};
  if (!accepts(spec)) {
    notes.push_back(
        fmt::format("it was recorded with the unknown allocator {}; torch is assumed", in_quotes(spec.name)));
    return allocator_settings({"torch", {}});
  }
  for (const auto& [key, value] : recorded.settings) {
    spec.set(key, value);
    if (accepts(spec)) continue;
    spec.erase(key);
    notes.push_back(fmt::format("the recorded setting {} is not modelled, and is left out",
                                in_quotes(fmt::format("{}:{}", key, value))));
  }
  return allocator_settings(spec);
}

std::vector<std::string> idle_settings(const Settings& allocator) {
  if (allocator.spec().name != "torch") return {};
  const auto share = [&](const char* key) { return std::get<double>(allocator.value(key)); };
  if (share("garbage_collection_threshold") == 0 || share("per_process_memory_fraction") < 1) return {};
  return {
      "garbage_collection_threshold does nothing without a memory fraction below 1; if the job sets one in code, add "
      "per_process_memory_fraction to the allocator's SPEC"};
}

std::optional<Bytes> implied_capacity(const Run& run, const Settings& allocator) {
  if (!run.recording || run.recording->failures.empty()) return std::nullopt;
  const Failure& failure = run.recording->failures.front();
  const Bytes size = run.trace.buffers[run.trace.events[failure.event].subject].size;
  // With room to spare on the card, it was a memory fraction that refused. The limit then lay below the request.
  // An allocator that is given the fraction applies it itself.
  const bool card_had_room =
      failure.device_free >= round_up(size, 20_MiB) + 2_MiB && !allocator.spec().has("per_process_memory_fraction");
  const Bytes left = card_had_room ? round_down(size - std::min(size, 1_B), 2_MiB) : failure.device_free;
  return std::min(run.recording->reserved_after(failure.event) + held_outside_segments(run, failure.event) + left,
                  max_size);
}

Result replay(const Run& run, const ReplayOptions& options) {
  std::vector<std::string> notes;
  const Settings settings = options.allocator ? allocator_settings(*options.allocator) : recorded_settings(run, notes);
  PassOptions pass{.start = start_for(run, settings), .observer = options.observer, .progress = options.progress};
  pass.driver.order = options.order;
  pass.driver.costs = options.costs;
  if (options.capacity != unlimited)
    pass.driver.capacity = options.capacity ? options.capacity : implied_capacity(run, settings);

  std::optional<Result> outcome = pass.start != nullptr ? run_pass(run.trace, settings, pass) : std::nullopt;
  const bool had_start = std::exchange(pass.start, nullptr) != nullptr;
  const bool adopted = outcome.has_value();
  if (!adopted) outcome = run_pass(run.trace, settings, pass);
  Result result = std::move(present(outcome));
  if (!adopted && had_start) {  // With room for the recorded segments, they would have been taken over.
    const Bytes start = total_size(present(run.recording).start);
    if (result.capacity && *result.capacity < start) result.alike_to = std::min(result.alike_to, start - 1_B);
  }
  if (!adopted && (run.trace.live_at_start != 0 || had_start)) {
    notes.push_back(
        fmt::format("{}the blocks live at the start ({}) are allocated first, into an empty allocator",
                    had_start ? "the recorded segments do not fit this capacity or allocator, so " : "what-if: ",
                    with_commas(run.trace.live_at_start)));
  }
  note_capacity(run, options, result);
  std::ranges::move(idle_settings(settings), std::back_inserter(notes));
  result.notes.insert(result.notes.begin(), notes.begin(), notes.end());
  return result;
}

}  // namespace mapsim
