#include "analysis/validate.hpp"

#include <algorithm>

#include "analysis/summary.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "policies/allocator.hpp"
#include "sim/replay.hpp"

namespace mapsim {
namespace {

/// A retry or an out-of-memory shows that the driver refused to go past what it held after its last success.
std::vector<DriverAnswer> driver_answers(const Trace& trace, const Recording& recording) {
  std::vector<DriverAnswer> answers;
  Bytes reserved = total_size(recording.start);
  auto change = recording.segment_events.begin();
  for (std::uint32_t i = 0; i < trace.events.size(); ++i) {
    DriverAnswer answer{i};
    bool refused = trace.events[i].op == Op::attempt;
    Bytes most_held;
    for (; change != recording.segment_events.end() && change->event == i; ++change) {
      reserved = change->applied_to(reserved);
      refused |= change->releases();
      if (change->releases()) continue;
      most_held = std::max(most_held, reserved);
      answer.addresses.push_back(change->address);
    }
    if (refused && trace.events[i].op != Op::empty_cache) answer.ceiling = most_held;
    if (!answer.addresses.empty() || answer.ceiling) answers.push_back(answer);
  }
  return answers;
}

/// The SPEC with every choice of the parameters that stand for a release, its own first.
std::vector<Spec> releases_of(const Spec& spec) {
  std::vector<Spec> specs{spec};
  for (const ParameterInfo& parameter : Registry<Allocator>::global().find(spec.name).parameters) {
    if (parameter.role != Role::release || spec.has(parameter.name)) continue;
    const std::size_t known = specs.size();
    for (const std::string& value :
         parameter.choices.empty() ? std::vector<std::string>{"True", "False"} : parameter.choices) {
      if (value == to_text(parameter.fallback)) continue;
      for (std::size_t i = 0; i < known; ++i) specs.emplace_back(Spec{specs[i]}).set(parameter.name, value);
    }
  }
  return specs;
}

class Validator {
 public:
  Validator(const Run& run, const Recording& recording, const Symbols& symbols, const ValidateOptions& options)
      : run_{run},
        recording_{recording},
        symbols_{symbols},
        options_{options},
        answers_{driver_answers(run.trace, recording)} {}

  Validation run() && {
    std::vector<std::string> notes;
    Spec spec = options_.allocator ? *options_.allocator : recorded_settings(run_, notes).spec();
    // A share of an unknown card would refuse at the wrong places; the recording has the right ones.
    if (!options_.card_size) spec.erase("per_process_memory_fraction");

    for (const Spec& release : releases_of(spec)) {
      const Settings settings = allocator_settings(release);
      if (attempt(settings, options_.card_size)) break;
      if (!options_.card_size && std::ranges::any_of(card_sizes(), [&](Bytes size) { return attempt(settings, size); }))
        break;
    }

    Validation best = std::move(best_).value();
    best.allocations = static_cast<std::uint64_t>(std::ranges::count_if(run_.trace.events, [](const Event& event) {
      return event.op == Op::alloc && event.route == Route::allocator;
    }));
    best.recorded_peak_reserved = recording_.peak_reserved();
    best.recorded_oom = recorded_oom(run_);
    best.notes = std::move(notes);
    return best;
  }

 private:
  /// A recording does not give the card's size, which matters only once an expandable range is full. A range is 9/8 of
  /// the card, and ranges mostly lie end to end.
  [[nodiscard]] std::vector<Bytes> card_sizes() const {
    std::vector<Bytes> sizes;
    if (!used_card_size_) return sizes;
    if (spacing_) sizes.insert(sizes.end(), {*spacing_ / 9 * 8, (*spacing_ - std::min(*spacing_, 20_MiB)) / 9 * 8});
    if (const auto implied = implied_capacity(run_)) sizes.insert(sizes.begin(), *implied);
    return sizes;
  }

  /// A contradiction outranks a prediction, which may have started from a wrong state. Of several, the one at which the
  /// prediction also differs is the one that was changed.
  [[nodiscard]] Difference contradiction(const Comparison& comparison) const {
    for (const Contradiction& item : recording_.contradictions) {
      if (item.event == run_.trace.events.size() || run_.trace.events[item.event].op != Op::alloc) continue;
      const std::uint32_t buffer = run_.trace.events[item.event].subject;
      const VirtualAddress recorded = recording_.addresses[buffer];
      if (comparison.predicted(buffer) == recorded) continue;
      return {item.event, describe(item), recorded, comparison.predicted(buffer)};
    }
    return {recording_.contradictions.front().event, describe(recording_.contradictions.front())};
  }

  [[nodiscard]] std::string describe(const Contradiction& item) const {
    return fmt::format("the file contradicts itself: {}", printable(symbols_[item.text]));
  }

  /// True if nothing is left to gain from another.
  bool attempt(const Settings& settings, std::optional<Bytes> card_size) {
    Comparison comparison{run_.trace, recording_};
    PassOptions pass{.start = recording_.start.empty() ? nullptr : &recording_.start,
                     .stops_at_oom = false,
                     .progress = options_.progress};
    pass.driver.total = card_size;
    pass.driver.answers = answers_;
    pass.observer = [&](std::span<const LogEntry> batch) { comparison.observe(batch); };
    std::optional<Result> result;
    try {
      result = run_pass(run_.trace, settings, pass);
      if (!result) {
        comparison.differ({0, fmt::format("{} cannot be in the recorded state at the start", settings.spec().text())});
        pass.start = nullptr;
        result = run_pass(run_.trace, settings, pass);
      }
      comparison.finish();
    } catch (const ContractError& error) {  // After a wrong guess, recorded addresses can collide with the model's.
      comparison.differ({static_cast<std::uint32_t>(run_.trace.events.size()), error.what()});
    }
    if (!card_size) {
      spacing_ = comparison.range_spacing();
      used_card_size_ = comparison.has_ranges();
    }

    Validation found{.allocator = settings.spec().text(),
                     .exact_addresses = comparison.exact_addresses(),
                     .predicted_peak_reserved = comparison.peak_reserved(),
                     .predicted_oom = result ? result->oom : std::nullopt,
                     .first_difference = comparison.first_difference()};
    const std::uint64_t reach = found.first_difference ? found.first_difference->event : ~std::uint64_t{0};
    if (!recording_.contradictions.empty()) found.first_difference = contradiction(comparison);
    if (!best_ || std::pair{reach, found.exact_addresses} > std::pair{best_reach_, best_->exact_addresses}) {
      best_ = std::move(found);
      best_reach_ = reach;
    }
    return !comparison.first_difference();
  }

  const Run& run_;
  const Recording& recording_;
  const Symbols& symbols_;
  const ValidateOptions& options_;
  std::vector<DriverAnswer> answers_;
  std::optional<Validation> best_;
  std::uint64_t best_reach_ = 0;
  std::optional<Bytes> spacing_;
  bool used_card_size_ = false;
};

}  // namespace

std::optional<std::string> why_not_validate(const Run& run) {
  if (!run.recording) {
    return "it holds requests but no recorded addresses to compare with; validate a PyTorch snapshot, or use replay";
  }
  const auto is_request = [](const Event& event) { return event.op == Op::alloc || event.op == Op::attempt; };
  if (std::ranges::any_of(run.trace.events, is_request)) return std::nullopt;
  return fmt::format(
      "{}, so there is nothing to predict; call torch.cuda.memory._record_memory_history() before the work, "
      "or use info for the state at the dump",
      run.trace.events.empty() ? "it has no history of events" : "its history has no allocations");
}

Validation validate(const Run& run, const Symbols& symbols, const ValidateOptions& options) {
  if (const auto reason = why_not_validate(run); reason || !run.recording) throw InputError{reason.value_or("")};
  return Validator{run, *run.recording, symbols, options}.run();
}

}  // namespace mapsim
