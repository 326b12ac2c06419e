#include "traces/save.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "traces/job.hpp"
#include "traces/workloads/workload.hpp"

namespace mapsim {

void refuse_to_overwrite_trace(const std::string& trace, const std::string& output) {
  const bool is_generated = trace.starts_with(generated_prefix);
  refuse_to_overwrite(is_generated ? input_file_of(Spec::parse(trace.substr(generated_prefix.size()))) : trace, output);
}

std::unique_ptr<Format> format_for(const std::string& path) {
  std::string name = lower_case(path);
  strip_compression(name);
  std::vector<std::string> known;
  for (const auto& entry : Registry<Format>::global().entries()) {
    auto format = entry.second.make();
    for (const std::string_view extension : format->traits().extensions) {
      if (name.ends_with(extension)) return format;
      known.emplace_back(extension);
    }
  }
  throw PlacedError{printable(path), "its extension names no format; end it with one of: " + joined(known)};
}

void save(const std::string& path, const Symbols& symbols, std::span<const Run* const> runs) {
  const auto format = format_for(path);
  Output output{path};
  at_place(printable(path), [&] { format->write(symbols, runs, output); });
  output.commit();
}

}  // namespace mapsim
