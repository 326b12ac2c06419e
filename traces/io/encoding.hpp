// Text files in UTF-16 or UTF-32, with or without a byte order mark, as Windows tools write them.
#pragma once

#include <string_view>

#include "traces/io/input.hpp"

namespace mapsim {

/// Whether a file that starts with `head` is text in any encoding.
bool is_text(std::string_view head);

/// The rest of `input` as UTF-8. Text of one byte a character passes unchanged. `input` must outlive the result.
Input decoded(Input& input);

}  // namespace mapsim
