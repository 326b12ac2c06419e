#include "analysis/validate.hpp"

#include <algorithm>

#include "analysis/driver_answers.hpp"
#include "analysis/hidden_start.hpp"
#include "analysis/summary.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "policies/allocator.hpp"
#include "sim/replay.hpp"

namespace mapsim {
namespace {

/// How many events may be replayed in the search for one starting state: a few seconds' worth.
constexpr std::size_t most_work = 100'000'000;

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
      : run_{run}, recording_{recording}, symbols_{symbols}, options_{options} {}

  Validation run() && {
    std::vector<std::string> notes;
    Spec spec = options_.allocator ? *options_.allocator : recorded_settings(run_, notes).spec();
    // A share of an unknown card would refuse at the wrong places; the recording has the right ones.
    if (!options_.card_size) spec.erase("per_process_memory_fraction");

    for (const Spec& release : releases_of(spec)) {
      const Settings settings = allocator_settings(release);
      if (attempt(settings, options_.card_size)) break;
      if (!options_.card_size &&
          std::ranges::any_of(card_sizes(settings), [&](Bytes size) { return attempt(settings, size); }))
        break;
    }

    Validation best = std::move(present(best_));
    best.allocations = static_cast<std::uint64_t>(std::ranges::count_if(run_.trace.events, [](const Event& event) {
      return event.op == Op::alloc && event.route == Route::allocator;
    }));
    best.recorded_peak_reserved = recording_.peak_reserved();
    best.recorded_oom = recorded_oom(run_);
    if (recording_.is_approximate) {
      notes.push_back(
          fmt::format("a profile gives no requests or segments, so only the reserved bytes are judged: they "
                      "end at {} and are predicted at {}, and are at most {:.2f}% apart",
                      format_size(best.recorded_final_reserved), format_size(best.predicted_final_reserved),
                      best.worst_reserved_error * 100));
    }
    best.notes.insert(best.notes.begin(), notes.begin(), notes.end());
    return best;
  }

 private:
  /// A recording does not give the card's size, which matters only once an expandable range is full. A range is 9/8 of
  /// the card, and ranges mostly lie end to end.
  [[nodiscard]] std::vector<Bytes> card_sizes(const Settings& settings) const {
    std::vector<Bytes> sizes;
    if (!used_card_size_) return sizes;
    if (spacing_) sizes.insert(sizes.end(), {*spacing_ / 9 * 8, (*spacing_ - std::min(*spacing_, 20_MiB)) / 9 * 8});
    if (const auto implied = implied_capacity(run_, settings)) sizes.insert(sizes.begin(), *implied);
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

  struct Trial {
    Comparison comparison;
    std::optional<OutOfMemory> oom;
  };

  [[nodiscard]] PassOptions pass_from(const Layout& start, std::optional<Bytes> card_size) const {
    PassOptions pass{.start = start.empty() ? nullptr : &start, .stops_at_oom = false, .progress = options_.progress};
    pass.driver.total = card_size;
    pass.driver.answers = answers_;
    return pass;
  }

  void show_observer(const Settings& settings, PassOptions pass) {
    if (!options_.observer || recording_.is_approximate || !recording_.contradictions.empty()) return;
    pass.observer = options_.observer;
    present(best_).observed = run_pass(run_.trace, settings, pass);
  }

  [[nodiscard]] Trial predict(const Settings& settings, std::optional<Bytes> card_size, const Layout& start) const {
    Trial trial{{run_.trace, recording_}};
    PassOptions pass = pass_from(start, card_size);
    pass.observer = [&](std::span<const LogEntry> batch) { trial.comparison.observe(batch); };
    try {
      std::optional<Result> result = run_pass(run_.trace, settings, pass);
      if (!result) {
        trial.comparison.differ({0, settings.spec().text() + " cannot be in the recorded state at the start"});
        pass.start = nullptr;
        result = run_pass(run_.trace, settings, pass);
      }
      if (result) trial.oom = result->oom;
      trial.comparison.finish();
    } catch (const ContractError& error) {  // After a wrong guess, recorded addresses can collide with the model's.
      trial.comparison.give_up(error.what());
    }
    return trial;
  }

  void keep_if_best(const Trial& trial, const Settings& settings, const HiddenStart& start) {
    const Comparison& comparison = trial.comparison;
    const std::optional<Difference>& difference = comparison.first_difference();
    const std::pair score{difference ? difference->event : ~std::uint64_t{0}, comparison.exact_addresses()};
    if (best_ && score <= best_score_) return;
    best_score_ = score;
    best_ = {.allocator = settings.spec().text(),
             .exact_addresses = comparison.exact_addresses(),
             .predicted_peak_reserved = comparison.peak_reserved(),
             .recorded_final_reserved = recording_.reserved_after(run_.trace.events.size()),
             .predicted_final_reserved = comparison.reserved(),
             .worst_reserved_error = comparison.worst_error(),
             .tolerance = comparison.tolerance(),
             .predicted_oom = trial.oom,
             .first_difference =
                 recording_.contradictions.empty() ? comparison.first_difference() : contradiction(comparison)};
    if (start.tails() + start.orderings() == 0) return;
    present(best_).notes.push_back(
        fmt::format("the state at the start is not all in the file: {} and {} were read from where later blocks landed",
                    counted(start.tails(), "unsplit tail"), counted(start.orderings(), "age difference")));
  }

  /// True if the prediction is exact.
  bool attempt(const Settings& settings, std::optional<Bytes> card_size) {
    const bool age_matters =
        settings.spec().has("tie_break") && settings.value("tie_break") == ParameterValue{std::string{"age"}};
    HiddenStart start{run_.trace, recording_};
    answers_ = driver_answers(run_.trace, recording_);
    for (std::size_t work = 0;; work += run_.trace.events.size() + run_.trace.live_at_start + start.layout().size()) {
      const Trial trial = predict(settings, card_size, start.layout());
      keep_if_best(trial, settings, start);
      if (!card_size) {
        spacing_ = trial.comparison.range_spacing();
        used_card_size_ = trial.comparison.has_ranges();
      }
      const auto& difference = trial.comparison.first_difference();
      if (!difference) {
        show_observer(settings, pass_from(start.layout(), card_size));
        return true;
      }
      if (work > most_work || recording_.is_approximate || !recording_.contradictions.empty()) return false;
      if (place_range(*difference, answers_)) continue;
      if (!start.lengthen_tail(*difference) && !(age_matters && start.reorder_ages(*difference))) return false;
    }
  }

  const Run& run_;
  const Recording& recording_;
  const Symbols& symbols_;
  const ValidateOptions& options_;
  std::vector<DriverAnswer> answers_;
  std::optional<Validation> best_;
  std::pair<std::uint64_t, std::uint64_t> best_score_;  // How far it was exact, and how often.
  std::optional<Bytes> spacing_;
  bool used_card_size_ = false;
};

}  // namespace

std::optional<std::string> why_not_validate(const Run& run) {
  if (!run.recording && !run.presumed_allocator.empty()) {
    return "it lacks the pool's segments, so no address can be predicted; record the job with mapsim capture, or use "
           "replay";
  }
  if (!run.recording) {
    return "it holds requests but no recorded addresses to compare with; validate a PyTorch snapshot or a GPU's "
           "profile, or use replay";
  }
  if (run.recording->at_driver_level) {
    return "its requests went straight to the driver, so there is no allocator to predict; use replay for a what-if";
  }
  if (std::ranges::any_of(run.trace.events, &Event::is_request)) return std::nullopt;
  return fmt::format(
      "{}, so there is nothing to predict; call torch.cuda.memory._record_memory_history() before the work, "
      "or use info for the state at the dump",
      run.trace.events.empty() ? "it has no history of events" : "its history has no allocations");
}

Validation validate(const Run& run, const Symbols& symbols, const ValidateOptions& options) {
  if (const auto reason = why_not_validate(run)) throw InputError{*reason};
  const Recording& recording = present(run.recording);
  Validation plain = Validator{run, recording, symbols, options}.run();
  const auto differs_at_once = [](const Validation& validation) {
    return validation.first_difference && validation.first_difference->event == 0;
  };
  const auto mended = differs_at_once(plain) ? with_first_request_whole(run.trace, recording) : std::nullopt;
  if (!mended) return plain;
  Validation other = Validator{run, *mended, symbols, options}.run();
  other.notes.emplace_back(
      "the history is taken to begin inside its first request, after some of that one's driver calls");
  return differs_at_once(other) ? plain : other;
}

}  // namespace mapsim
