// A results file that grows by a row at a time, so that a sweep may be killed at any moment.
#pragma once

#include <string>

#include "analysis/sweep/results.hpp"

namespace mapsim::sweep {

/// While it lasts, no other sweep takes the file. Every failure is an InputError that names the file.
class Journal {
 public:
  Journal(Destination destination, Header header);

  /// The rows that the file holds; none if it is not there.
  [[nodiscard]] std::vector<Json> stored() const;
  /// Whether the file has another header than `rewrite` would give it.
  [[nodiscard]] bool has_other_columns() const;
  /// Replaces the file by one with these rows.
  void rewrite(std::span<const Json> rows);
  /// After `rewrite`. `line` is from the header's `line_of`.
  void append(std::string_view line);
  /// For the whole file once more. It must not outlive the journal.
  [[nodiscard]] std::unique_ptr<Output> successor();

 private:
  Destination destination_;
  Header header_;
  FileLock lock_;
  Descriptor end_;
};

/// Whether rows can be added to it: it is no pipe or device, and is not compressed. Others get all rows at the end.
bool can_grow(const Destination& destination);

}  // namespace mapsim::sweep
