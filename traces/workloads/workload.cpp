#include "traces/workloads/workload.hpp"

#include <algorithm>

namespace mapsim {

TraceFile generate(const Spec& spec) {
  const auto& registry = Registry<Workload>::global();
  const Settings settings = registry.settings(spec);
  workloads::Program program{spec.name};
  registry.find(spec.name).make(settings)->run(program);
  TraceFile file = std::move(program).finish();
  file.format = "generated";
  std::vector<std::string>& notes = file.runs.front().notes;
  notes.insert(notes.begin(), "it is generated, not recorded: " + settings.spec().text());
  return file;
}

std::string input_file_of(const Spec& spec) {
  const std::string path{spec.value_of("file").value_or("")};
  return path.starts_with('[') && path.ends_with(']') ? path.substr(1, path.size() - 2) : path;
}

}  // namespace mapsim
