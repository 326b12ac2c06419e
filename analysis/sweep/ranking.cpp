#include "analysis/sweep/ranking.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/sweep/axes.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::sweep {
namespace {

struct Entrant {
  std::size_t row = 0;
  double memory = 0;
  double time = 0;
  double cost = 0;
  std::size_t place = 0;
  bool is_pareto = false;

  [[nodiscard]] std::array<double, 3> by_memory() const { return {memory, time, cost}; }
  [[nodiscard]] std::array<double, 3> by_time() const { return {time, cost, memory}; }
};

void mark_front(std::vector<Entrant>& entrants) {
  std::ranges::sort(entrants, {}, &Entrant::by_memory);
  std::map<double, double> stairs;  // Of those with less memory: the least cost at each time. It falls as time rises.
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    Entrant& entrant = entrants[i];
    if (i != 0 && entrants[i - 1].by_memory() == entrant.by_memory()) {
      entrant.is_pareto = entrants[i - 1].is_pareto;
      continue;
    }
    auto slower = stairs.upper_bound(entrant.time);
    entrant.is_pareto = slower == stairs.begin() || std::prev(slower)->second > entrant.cost;
    if (!entrant.is_pareto) continue;
    while (slower != stairs.end() && slower->second >= entrant.cost) slower = stairs.erase(slower);
    stairs[entrant.time] = entrant.cost;
  }
}

void give_places(std::vector<Entrant>& entrants, bool by_time) {
  const auto merit = [&](const Entrant& entrant) { return by_time ? entrant.by_time() : entrant.by_memory(); };
  std::ranges::sort(entrants, {}, merit);
  for (std::size_t i = 0; i < entrants.size(); ++i)
    entrants[i].place = i != 0 && merit(entrants[i - 1]) == merit(entrants[i]) ? entrants[i - 1].place : i + 1;
}

/// Stored rows may give one name to a file that has changed, or to other steps of it.
std::string identity_of(const Json& row) { return row["checksum"].text() + row["trace"].text(); }

/// What a row shares with its baseline.
std::string pairing_of(const Json& row, const std::string& axis) {
  Json::Members setup = row["setup"].members();
  std::erase_if(setup, [&](const auto& member) { return member.first == axis; });
  return identity_of(row) + Json::object(std::move(setup)).compact();
}

Json ratio_of(double value, double base) { return value == base ? Json(1.0) : Json(value / base); }

}  // namespace

double time_of(const Json& row) { return row[is_timed(row) ? "seconds" : "driver_seconds"].number(); }

Json extended(Json row, const Json::Members& more) {
  Json::Members members = std::move(row).into_members();
  std::erase_if(members, [&](const auto& member) {
    return std::ranges::count(more, member.first, &Json::Members::value_type::first) != 0;
  });
  members.reserve(members.size() + more.size());
  members.insert(members.end(), more.begin(), more.end());
  return Json::object(std::move(members));
}

TraceGroups by_trace(std::span<const Json> rows) {
  TraceGroups groups;
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto [place, is_new] = places.emplace(identity_of(rows[i]), groups.size());
    (is_new ? groups.emplace_back() : groups[place->second]).push_back(i);
  }
  return groups;
}

std::vector<Json> with_ranks(std::vector<Json> rows) {
  const TraceGroups traces = by_trace(rows);
  return with_ranks(std::move(rows), traces);
}

std::vector<Json> with_ranks(std::vector<Json> rows, const TraceGroups& traces) {
  for (const std::vector<std::size_t>& group : traces) {
    std::vector<Entrant> entrants;
    const bool is_comparable = timing_of(rows, group) == Timing::comparable;
    for (const std::size_t i : group) {
      if (is_comparable && fits(rows[i]) && !is_unavailable(rows[i])) {
        const double cost = is_timed(rows[i]) ? rows[i]["cost"].number() : 0;
        entrants.push_back({i, rows[i]["peak_reserved"].number(), time_of(rows[i]), cost});
      } else {
        rows[i] = extended(std::move(rows[i]), {{"place", {}}, {"pareto", false}});
      }
    }
    mark_front(entrants);
    give_places(entrants, !entrants.empty() && is_timed(rows[entrants.front().row]));
    for (const Entrant& entrant : entrants)
      rows[entrant.row] =
          extended(std::move(rows[entrant.row]), {{"place", entrant.place}, {"pareto", entrant.is_pareto}});
  }
  return rows;
}

std::string axis_of(std::span<const Json> rows, const std::string& baseline) {
  const std::string label = baseline_label(baseline);
  for (const char* axis : {"allocator", "placement", "mapping", "migration", "machine"}) {
    if (std::ranges::any_of(rows, [&](const Json& row) { return row["setup"][axis].text() == label; })) return axis;
  }
  fail("--baseline: no row has {}; sweep with it, or merge the shards that hold it", in_quotes(label));
}

std::vector<Json> with_ratios(std::vector<Json> rows, const std::string& baseline) {
  const std::string label = baseline_label(baseline);
  const std::string axis = axis_of(rows, baseline);
  std::map<std::string, Json> bases;
  for (const Json& row : rows) {
    if (row["setup"][axis].text() == label) bases[pairing_of(row, axis)] = row;
  }
  for (Json& row : rows) {
    Json against;
    if (const auto found = bases.find(pairing_of(row, axis)); found != bases.end()) {
      const Json& base = found->second;
      const bool both_fit = fits(row) && fits(base);
      const Json memory = ratio_of(row["peak_reserved"].number(), base["peak_reserved"].number());
      against = Json::object(
          {{"case", base["case"]},
           {"key", base["key"]},
           {"fits", fits(base)},
           {"peak_reserved", both_fit ? memory : Json()},
           {"time", both_fit && !row["place"].is_null() ? ratio_of(time_of(row), time_of(base)) : Json()}});
    }
    row = extended(std::move(row), {{"baseline", against}});
  }
  return rows;
}

}  // namespace mapsim::sweep
