// Weighted interleaving, as in Linux's MPOL_WEIGHTED_INTERLEAVE. A full memory drops out.
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "policies/placement/striped.hpp"

namespace mapsim::policies::interleave {
namespace {

const Parameter<std::string> weights{
    "weights", "", "From the nearest memory on, as in 3:1; those left out get 0. By default all are equal"};

class Interleave final : public Striped {
 public:
  explicit Interleave(const Settings& settings) {
    const std::string_view text = settings[weights];
    constexpr std::string_view marks = ":/;,[] ";
    for (std::size_t at = text.find_first_not_of(marks); at != std::string_view::npos;) {
      const std::size_t end = text.find_first_of(marks, at);
      weights_.push_back(parse_number(text.substr(at, end - at)).value_or(-1));
      at = text.find_first_not_of(marks, end);
    }
    const bool is_usable = !weights_.empty() && std::ranges::min(weights_) >= 0 && std::ranges::max(weights_) > 0 &&
                           std::ranges::max(weights_) < 1e18;
    if (!text.empty() && !is_usable)
      fail("interleave: {} are no weights; write numbers, as in weights:3:1", in_quotes(text));
  }

  void place(const Landing& landing, std::span<const Tier> tiers, std::vector<Portion>& portions) override {
    if (weights_.size() > tiers.size())
      fail("interleave: it has {} for {} memories; give one for each", counted(weights_.size(), "weight"),
           tiers.size());
    Striped::place(landing, tiers, portions);
  }

 private:
  [[nodiscard]] double weight_of(std::size_t index, const Tier& /*tier*/) const override {
    return weights_.empty() ? 1 : index < weights_.size() ? weights_[index] : 0;
  }

  std::vector<double> weights_;
};

const Registration<Placement, Interleave> registration{
    {"interleave", "Pages take turns over the memories, by weights", "cases worked by hand"}, weights};

}  // namespace
}  // namespace mapsim::policies::interleave
