// A results file that grows by a row at a time, so that a sweep may be killed at any moment.
#pragma once

#include <string>

#include "analysis/sweep/results.hpp"

namespace mapsim::sweep {

/// While it lasts, no other sweep takes the file. Every failure is an InputError that names the file.
class Journal {
 public:
  Journal(std::string path, Header header);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  /// The rows that the file holds; none if it is not there.
  [[nodiscard]] std::vector<Json> stored() const;
  /// Renames a file that is there, and returns the new name, or an empty text.
  std::string set_aside();
  /// Replaces the file by one with these rows.
  void rewrite(std::span<const Json> rows);
  /// After `rewrite`. `line` is from the header's `line_of`.
  void append(std::string_view line);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  void take_file();

  std::string path_;
  Header header_;
  int descriptor_ = -1;
};

/// Whether rows can be added to it: it is no pipe or device, and is not compressed. Others get all rows at the end.
bool can_grow(const std::string& path);

}  // namespace mapsim::sweep
