// How memory changes from step to step, in plain words.
#include <fmt/format.h>

#include "analysis/explain/growth.hpp"
#include "core/text.hpp"

namespace mapsim {
namespace {

class GrowthVerdict {
 public:
  explicit GrowthVerdict(const Explanation& found) : found_{found} {}

  [[nodiscard]] std::string text() const {
    const Growth& growth = found_.growth;
    const std::vector<StepMemory>& steps = growth.steps;
    std::vector<std::string> sentences;
    if (growth.trend == Trend::steady) {
      sentences.push_back(fmt::format("Over {}, {}.", counted(steps.size(), "step"),
                                      growth.leak ? "no batch stands out" : "nothing leaks and no batch stands out"));
      if (steps.back().peak_reserved * 4 > steps[1].peak_reserved * 5)
        sentences.push_back(fmt::format("Yet reserved memory climbs from {} to {}.",
                                        format_size(steps.front().peak_reserved),
                                        format_size(steps.back().peak_reserved)));
    }
    if (growth.doubt != Doubt::none) sentences.push_back(doubt());
    const auto add = [&](Trend trend, const std::string& text) {
      sentences.insert(growth.trend == trend ? sentences.begin() : sentences.end(), text);
    };
    if (growth.leak) add(Trend::leak, leak(*growth.leak));
    if (growth.garbage && matters(*growth.garbage)) add(Trend::garbage, garbage(*growth.garbage));
    if (growth.growing && matters(*growth.growing)) add(Trend::growing, growing(*growth.growing));
    if (growth.large_step) add(Trend::large_batch, large_batch(*growth.large_step));
    return joined(sentences, " ");
  }

 private:
  [[nodiscard]] std::string source_of(const Pile& pile) const {
    return pile.stack == 0 ? "such as " + in_quotes(pile.id) : "most of it from " + found_.line(pile.stack);
  }

  [[nodiscard]] bool matters(const Pile& pile) const { return pile.matters_beside(found_.peak_requested); }

  [[nodiscard]] std::string leak(const Pile& leak) const {
    if (!matters(leak)) {
      return fmt::format("Each step leaves {} behind, {}, which is too little to matter here.",
                         format_size(leak.per_step), source_of(leak));
    }
    return fmt::format(
        "There is a leak, or a cache that is meant to fill: each step leaves {} behind, {}, and that has added up to "
        "{}.",
        format_size(leak.per_step), source_of(leak), format_size(leak.total));
  }

  [[nodiscard]] std::string garbage(const Pile& pile) const {
    return fmt::format(
        "Garbage piles up: each step leaves {} behind, {}, until up to {} is freed at once. Tensors in a reference "
        "cycle wait for Python's collector like that. Break the cycle, or free them at each step.",
        format_size(pile.per_step), source_of(pile), format_size(pile.total));
  }

  [[nodiscard]] std::string growing(const Pile& pile) const {
    return fmt::format(
        "Memory is growing: step after step, blocks are replaced by larger ones, as with a KV cache or a longer "
        "sequence. That adds {} a step, {}, and {} so far.",
        format_size(pile.per_step), source_of(pile), format_size(pile.total));
  }

  [[nodiscard]] std::string doubt() const {
    const std::size_t steps = found_.growth.steps.size();
    switch (found_.growth.doubt) {
      case Doubt::none: break;
      case Doubt::failure_outside:
        return fmt::format("The failure comes after the last of {}, in other code, so the steps do not explain it.",
                           counted(steps, "step"));
      case Doubt::too_early:
        return fmt::format("Step {} failed too early to tell whether its batch is larger than usual.", steps - 1);
      case Doubt::other_code:
        return fmt::format("Step {} made other requests than the earlier steps, so it cannot be compared with them.",
                           steps - 1);
      case Doubt::may_be_layers:
        return "The requests repeat, and each repeat keeps some of what it took. The layers of one pass do that, and "
               "so would steps that leak. Mark the steps to tell which.";
      case Doubt::climbs:
        return fmt::format(
            "Over {}, live data climbs, but they are too few or too uneven to tell why. Record more steps.",
            counted(steps, "step"));
    }
    return "";
  }

  [[nodiscard]] std::string large_batch(const LargeStep& large) const {
    const Growth& growth = found_.growth;
    const bool rules_out_leak = !growth.leak && growth.steps.size() >= 3 && growth.steps[2].events.is_whole;
    const std::string claim =
        fmt::format("Step {} is one large batch{}", large.step, rules_out_leak ? ", not a leak" : "");
    if (large.so_far) {
      return fmt::format("{}: it needs {} up to where it stops, and the usual step needs {} up to the same point.",
                         claim, format_size(large.need), format_size(large.usual));
    }
    return fmt::format("{}: it needs {}{} on top of what was live before it, where the usual step needs {}.", claim,
                       growth.steps[large.step].events.is_whole ? "" : "at least ", format_size(large.need),
                       format_size(large.usual));
  }

  const Explanation& found_;
};

}  // namespace

std::string describe_growth(const Explanation& found) { return GrowthVerdict{found}.text(); }

}  // namespace mapsim
