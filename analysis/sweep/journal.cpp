#include "analysis/sweep/journal.hpp"

#include <fcntl.h>

#include <filesystem>
#include <system_error>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace mapsim::sweep {
namespace {

bool is_filled(const std::string& path) {
  std::error_code missing;
  return std::filesystem::file_size(path, missing) != 0 && !missing;
}

}  // namespace

Journal::Journal(Destination destination, Header header)
    : destination_{std::move(destination)}, header_{std::move(header)}, lock_{destination_} {}

std::vector<Json> Journal::stored() const {
  return is_filled(destination_.path) ? read_results(destination_.path) : std::vector<Json>{};
}

bool Journal::has_other_columns() const {
  if (!is_filled(destination_.path)) return false;
  const std::string header = header_.line();
  return !open_input(destination_.path).peek(header.size()).starts_with(header);
}

void Journal::rewrite(std::span<const Json> rows) {
  write_results(*successor(), header_, rows);
  end_ = Descriptor{::open(destination_.path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)};
  if (!end_) fail_to_write(destination_.path);
}

void Journal::append(std::string_view line) { end_.write(line, destination_.path); }

std::unique_ptr<Output> Journal::successor() { return std::make_unique<Output>(destination_, &lock_); }

bool can_grow(const Destination& destination) {
  std::string name = destination.path;
  return strip_compression(name) == Compression::none && !destination.is_stream();
}

}  // namespace mapsim::sweep
