#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace mapsim::cli {

ProgressBar::~ProgressBar() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
}

Progress ProgressBar::progress() {
  if (::isatty(STDERR_FILENO) == 0) return {};
  return [this](double share) { draw(std::clamp(share, 0.0, 1.0)); };
}

void ProgressBar::draw(double share) {
  constexpr std::size_t width = 30;
  if (Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + std::chrono::milliseconds{100};
  drawn_ = true;
  const std::string filled(static_cast<std::size_t>(share * width), '#');
  fmt::print(stderr, "\r{} [{:<{}}] {:3.0f}%", label_, filled, width, share * 100);
}

}  // namespace mapsim::cli
