#include "traces/steps/curves.hpp"

#include <algorithm>
#include <cmath>

namespace mapsim {

bool is_a_cycle(const StepCurve& curve) {
  if (curve.after.empty()) return false;
  const double swing = std::ranges::max(curve.after) - std::min(curve.at_start, curve.at_end);
  return std::abs(curve.at_end - curve.at_start) <= swing / 4;
}

bool follows(const StepCurve& failed, const StepCurve& earlier) {
  if (failed.marks.empty() || failed.marks.size() > earlier.marks.size()) return failed.marks.empty();
  // The frees before the first request may belong to the step before.
  std::size_t same = failed.marks.front().first == earlier.marks.front().first ? 1 : 0;
  for (std::size_t i = 1; i < failed.marks.size(); ++i) same += failed.marks[i] == earlier.marks[i] ? 1 : 0;
  return same * 5 >= failed.marks.size() * 4;
}

std::vector<StepCurve> curves_of(const Trace& trace, std::span<const Step> steps) {
  const auto size = [&](std::uint32_t index) { return static_cast<double>(trace.buffers[index].device_size().count); };
  double live = 0;
  for (std::uint32_t buffer = 0; buffer < trace.live_at_start; ++buffer) live += size(buffer);
  std::vector<StepCurve> curves;
  std::uint32_t frees = 0;
  double low = 0;
  for (std::size_t i = 0; i < steps.back().end; ++i) {
    while (curves.size() < steps.size() && steps[curves.size()].begin == i) curves.push_back({.at_start = live});
    const Event& event = trace.events[i];
    const double before = live;
    if (event.is_request()) live += size(event.subject);
    if (event.is_request() && !curves.empty()) {
      StepCurve& curve = curves.back();
      low = curve.after.empty() ? before : std::min(low, before);
      curve.climb.push_back(std::max(live - low, curve.climb.empty() ? 0 : curve.climb.back()));
      curve.after.push_back(live);
      curve.sizes.push_back(size(event.subject));
      curve.marks.emplace_back(trace.buffers[event.subject].stack, std::exchange(frees, 0));
    }
    if (event.op == Op::free || event.op == Op::attempt) live -= size(event.subject);
    if (event.op == Op::free) ++frees;
    if (!curves.empty()) curves.back().at_end = live;
  }
  return curves;
}

}  // namespace mapsim
