#include <fmt/core.h>

#include "analysis/summary.hpp"
#include "cli/common.hpp"
#include "cli/table.hpp"
#include "core/text.hpp"

namespace mapsim::cli {
namespace {

Json::Members members_of(const Run& run) {
  const Trace& trace = run.trace;
  return {{"device", json_of_device(run.device)},
          {"events", trace.events.size()},
          {"allocations", trace.allocations},
          {"peak_requested", trace.peak_requested},
          {"kernels", trace.launches},
          {"streams", trace.streams.size()},
          {"private_pools", trace.pools.size() - 1},
          {"live_at_start", trace.live_at_start},
          {"recorded_allocator", run.recording ? Json(run.recording->allocator) : Json()},
          {"recorded_peak_reserved", run.recording ? Json(run.recording->peak_reserved()) : Json()},
          {"recorded_oom", json_of(recorded_oom(run))},
          {"lacks", Json::array(missing_parts(run))},
          {"notes", Json::array(run.notes)}};
}

void print_json(const std::string& path, const TraceFile& file, const Run& chosen) {
  Json::Members members{{"trace", path}, {"format", file.format}};
  for (auto& member : members_of(chosen)) members.push_back(std::move(member));
  std::vector<Json> devices;
  devices.reserve(file.runs.size());
  for (const Run& run : file.runs) devices.push_back(Json::object(members_of(run)));
  members.emplace_back("devices", Json::array(devices));
  Json::object(members).print();
}

void print_table(const std::string& path, const TraceFile& file, const Run& chosen) {
  Table about{"<<"};
  about.add({"trace", path});
  about.add({"format", file.format});
  if (chosen.recording) about.add({"recorded with", chosen.recording->allocator});
  if (const auto parts = missing_parts(chosen); !parts.empty()) about.add({"lacks", joined(parts)});

  Table devices{"<>>>>>>><"};
  devices.add({"device", "events", "allocations", "live at start", "streams", "kernels", "peak requested",
               "peak reserved", "out of memory"});
  for (const Run& run : file.runs) {
    const auto oom = recorded_oom(run);
    devices.add(
        {device_name(run.device) + (&run == &chosen && file.runs.size() > 1 ? " (chosen)" : ""),
         with_commas(run.trace.events.size()), with_commas(run.trace.allocations), with_commas(run.trace.live_at_start),
         with_commas(run.trace.streams.size()), with_commas(run.trace.launches), format_size(run.trace.peak_requested),
         run.recording ? format_size(run.recording->peak_reserved()) : "-", run.recording ? describe(oom) : "-"});
  }
  fmt::print("{}\n{}", about.text(), devices.text());
}

Exit info(const Arguments& arguments) {
  const auto device = device_from(arguments);
  const std::string& path = arguments.operands.front();
  const TraceFile file = load_trace(path);
  const Run& run = select_run(file, path, device);
  arguments.has(json_flag) ? print_json(path, file, run) : print_table(path, file, run);
  print_notes(run.notes, arguments.has(json_flag));
  return Exit::done;
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .operands = "TRACE",
          .summary = "Show a trace's format, devices, counts and peaks, and what it lacks",
          .example = "mapsim info snapshot.pickle",
          .flags = {device_flag, json_flag},
          .run = info};
}

}  // namespace mapsim::cli
