#include "analysis/sweep/league.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "analysis/sweep/ratios.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace mapsim::sweep {
namespace {

/// Each workload weighs the same, however many seeds it has. Null without any value above zero.
template <class Value>
Json geometric_mean(std::span<const Json> rows, const Value& value_of) {
  std::map<std::string, std::pair<double, double>> workloads;  // The sum of logarithms, and their count.
  for (const Json& row : rows) {
    if (const double value = value_of(row); value > 0 && std::isfinite(value)) {
      auto& [sum, count] = workloads[workload_name(row)];
      sum += std::log(value);
      ++count;
    }
  }
  double total = 0;
  for (const auto& workload : workloads) total += workload.second.first / workload.second.second;
  return workloads.empty() ? Json() : Json(std::exp(total / static_cast<double>(workloads.size())));
}

template <class Value>
Json largest(std::span<const Json> rows, const Value& value_of) {
  return rows.empty() ? Json() : Json(value_of(*std::ranges::max_element(rows, {}, value_of)));
}

double reserved_ratio(const Json& row) {
  return row["peak_requested"].number() == 0 ? 1 : row["peak_reserved"].number() / row["peak_requested"].number();
}

double memory_of(const Json& row) {
  double bytes = 0;
  for (const auto& memory : row["memories"].members()) bytes += memory.second["capacity"].number();
  return bytes;
}

Json record_of(const std::vector<Json>& rows, const Questions& questions) {
  std::vector<Json> fitting;
  std::ranges::copy_if(rows, std::back_inserter(fitting), fits);
  const auto field = [](const char* key) { return [key](const Json& row) { return row[key].number(); }; };
  Json::Members members{
      {"setup", rows.front()["setup"]},
      {"traces", rows.size()},
      {"fits", fitting.size()},
      {"errors", std::ranges::count_if(rows, [](const Json& row) { return !row["error"].is_null(); })},
      {"reserved_ratio", geometric_mean(fitting, reserved_ratio)},
      {"worst_reserved_ratio", largest(fitting, reserved_ratio)},
      {"driver_seconds", geometric_mean(fitting, field("driver_seconds"))}};
  if (!rows.front()["machine"].is_null()) {
    std::vector<Json> timed;
    std::ranges::copy_if(fitting, std::back_inserter(timed),
                         [](const Json& row) { return is_timed(row) && !row["place"].is_null(); });
    members.insert(members.end(), {{"seconds", geometric_mean(timed, field("seconds"))},
                                   {"cost", geometric_mean(timed, field("cost"))},
                                   {"price", largest(fitting, field("price"))},
                                   {"memory", largest(fitting, memory_of)}});
  }
  if (questions.max_slowdown) {
    const bool is_known = std::ranges::none_of(rows, [](const Json& row) { return row["slowdown"].is_null(); });
    members.emplace_back("slowdown", is_known ? largest(rows, field("slowdown")) : Json());
  }
  if (!questions.baseline.empty()) {
    const auto has_lost = [](const Json& row) { return !fits(row) && row["baseline"]["fits"].is_true(); };
    members.emplace_back("baseline", Json::object({{"lost", std::ranges::count_if(rows, has_lost)},
                                                   {"peak_reserved", summary_of_ratios(rows, "peak_reserved")},
                                                   {"time", summary_of_ratios(rows, "time")}}));
  }
  return Json::object(std::move(members));
}

std::vector<Json> league_of(std::span<const Json> rows, const Questions& questions) {
  std::vector<std::vector<Json>> setups;
  std::map<std::string, std::size_t> places;
  for (const Json& row : rows) {
    const auto [place, is_new] = places.emplace(row["setup"].compact(), setups.size());
    (is_new ? setups.emplace_back() : setups[place->second]).push_back(row);
  }
  std::vector<Json> records;
  std::vector<std::tuple<double, double, double, double, std::size_t>> order;
  for (const std::vector<Json>& setup : setups) {
    const Json& record = records.emplace_back(record_of(setup, questions));
    order.emplace_back(-record["fits"].number(), record["seconds"].number(), record["reserved_ratio"].number(),
                       record["driver_seconds"].number(), order.size());
  }
  std::ranges::sort(order);
  std::vector<Json> league(order.size());
  std::ranges::transform(order, league.begin(), [&](const auto& merit) { return records[std::get<4>(merit)]; });
  return league;
}

/// Where accesses are unknown, the worst of the three cases, each against the same case of `base`.
double slowdown_against(const Json& row, const Json& base) {
  double ratio = 0;
  for (const char* key : {"seconds", "best_seconds", "worst_seconds"})
    ratio = std::max(ratio, row[key].number() / base[key].number());
  return ratio - 1;
}

/// Throws InputError if the trace's times cannot be compared. Bounds can tell machines apart, but not policies.
void require_times(const Standings& standings, std::span<const std::size_t> group) {
  const auto lacks_time = [&](std::size_t i) { return fits(standings.rows[i]) && !is_timed(standings.rows[i]); };
  const Timing timing = std::ranges::any_of(group, lacks_time) ? Timing::absent : timing_of(standings.rows, group);
  const auto machine_of = [&](std::size_t i) { return standings.rows[i]["setup"]["machine"].text(); };
  const bool has_machines =
      std::ranges::any_of(group, [&](std::size_t i) { return machine_of(i) != machine_of(group.front()); });
  if (timing != Timing::comparable && !(timing == Timing::overlapping && has_machines)) {
    fail("--max-slowdown cannot judge {}. {}", printable(standings.rows[group.front()]["trace"].text()),
         why_not_compared(timing));
  }
}

/// Against the baseline if that is a machine, else against the trace's fastest row.
void add_slowdowns(Standings& standings, bool has_baseline) {
  std::vector<Json>& rows = standings.rows;
  for (const std::vector<std::size_t>& group : standings.traces) {
    require_times(standings, group);
    std::map<std::string, Json> by_key;
    Json fastest;
    for (const std::size_t i : group) {
      if (!fits(rows[i])) continue;
      by_key[rows[i]["key"].text()] = rows[i];
      if (fastest.is_null() || time_of(rows[i]) < time_of(fastest)) fastest = rows[i];
    }
    for (const std::size_t i : group) {
      const Json& against = rows[i]["baseline"];
      const Json base = !has_baseline ? fastest : against["fits"].is_true() ? by_key[against["key"].text()] : Json();
      const bool is_known = fits(rows[i]) && !base.is_null();
      rows[i] = extended(rows[i], {{"slowdown", is_known ? Json(slowdown_against(rows[i], base)) : Json()}});
    }
  }
}

void choose_cheapest(Standings& standings, double max_slowdown) {
  const auto is_priced = [](const Json& record) { return record["price"].number() > 0; };
  const bool has_prices = std::ranges::any_of(standings.league, is_priced);
  std::vector<Json> within;
  std::ranges::copy_if(standings.league, std::back_inserter(within), [&](const Json& record) {
    return record["fits"].whole() == standings.traces.size() && !record["slowdown"].is_null() &&
           record["slowdown"].number() <= max_slowdown + 1e-12;
  });
  if (!has_prices) {
    standings.notes.emplace_back("no machine has a price, so the cheapest is the one with the least memory");
  } else if (std::erase_if(within, std::not_fn(is_priced)) != 0) {
    standings.notes.emplace_back("machines without a price cannot be the cheapest; give them one");
  }
  const auto expense = [](const Json& record) {
    return std::tuple{record["price"].number(), record["memory"].number(), record["slowdown"].number()};
  };
  if (!within.empty()) standings.cheapest = *std::ranges::min_element(within, {}, expense);
  const std::string chosen = standings.cheapest["setup"].compact();
  for (std::vector<Json>* records : {&standings.rows, &standings.league}) {
    for (Json& record : *records) record = extended(record, {{"cheapest", record["setup"].compact() == chosen}});
  }
}

}  // namespace

double slowdown_of(std::string_view text) {
  std::string word = lower_case(trim(text));
  const bool is_percent = word.ends_with('%');
  const bool is_factor = word.ends_with('x');
  if (is_percent || is_factor) word.pop_back();
  const double number = parse_number(word).value_or(-1);
  const double share = is_percent ? number / 100 : is_factor ? number - 1 : number < 1 ? number : -1;
  if (share < 0) fail("{} is no slowdown; write one as in 10% or 1.1x", in_quotes(text));
  return share;
}

void Questions::check(bool has_machines) const {
  if (max_slowdown && !has_machines)
    fail("--max-slowdown compares machines; sweep some, as in --machine h100 --machine h100-cxl");
}

Standings standings_of(std::vector<Json> rows, const Questions& questions) {
  questions.check(std::ranges::none_of(rows, [](const Json& row) { return row["machine"].is_null(); }));
  Standings standings{.traces = by_trace(rows)};
  standings.rows = with_ranks(std::move(rows), standings.traces);
  if (!questions.baseline.empty()) standings.rows = with_ratios(std::move(standings.rows), questions.baseline);
  if (questions.max_slowdown)
    add_slowdowns(standings, !questions.baseline.empty() && axis_of(standings.rows, questions.baseline) == "machine");
  const bool wants_league = questions.league == Questions::League::always ||
                            (questions.league == Questions::League::of_several_traces && standings.traces.size() > 1);
  if (wants_league || questions.max_slowdown) standings.league = league_of(standings.rows, questions);
  if (questions.max_slowdown) choose_cheapest(standings, *questions.max_slowdown);
  return standings;
}

}  // namespace mapsim::sweep
