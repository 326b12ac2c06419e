// Turns the recorder's texts into names and stacks for people.
#pragma once

#include <map>

#include "traces/symbols.hpp"

namespace mapsim::capture {

class Names {
 public:
  explicit Names(Symbols& symbols) : symbols_{symbols} {}

  TextId kernel(TextId mangled);
  /// A frame's file is its module, and its line the offset there, which addr2line turns into a line of source.
  StackId stack(TextId text);

 private:
  Symbols& symbols_;
  std::map<TextId, TextId> kernels_;
  std::map<TextId, StackId> stacks_;
};

}  // namespace mapsim::capture
