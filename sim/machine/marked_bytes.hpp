// Amounts that lie at marks along a line, with the sum up to any place in logarithmic time: a Fenwick tree that grows.
#pragma once

#include <algorithm>
#include <vector>

namespace mapsim {

/// Sums are exact as long as the amounts are whole numbers.
class MarkedBytes {
 public:
  /// Makes a new mark, above all others. The mark 0 is always there.
  void extend(double mark) {
    const std::size_t count = marks_.size();
    sums_.push_back(sum_of_first(count) - sum_of_first(count & (count + 1)));
    marks_.push_back(mark);
  }

  /// The mark must have been made. A negative amount takes bytes away.
  void add(double mark, double bytes) {
    for (std::size_t i = count_up_to(mark) - 1; i < sums_.size(); i |= i + 1) sums_[i] += bytes;
  }

  [[nodiscard]] double up_to(double place) const { return sum_of_first(count_up_to(place)); }

 private:
  [[nodiscard]] std::size_t count_up_to(double place) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(marks_, place) - marks_.begin());
  }

  [[nodiscard]] double sum_of_first(std::size_t count) const {
    double sum = 0;
    for (; count != 0; count &= count - 1) sum += sums_[count - 1];
    return sum;
  }

  std::vector<double> marks_{0};
  std::vector<double> sums_{0};  // Entry i covers the marks from `i & (i + 1)` to i.
};

}  // namespace mapsim
