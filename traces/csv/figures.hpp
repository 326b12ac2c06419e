// The numbers of stored results, as a spreadsheet may have saved them: with thousands separators or a decimal comma.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mapsim::csv {

/// The point or the comma that a row's `figures` prove to be their decimal mark, or 0 if they prove nothing.
char decimal_mark_of(std::span<const std::string_view> figures);

/// Without thousands separators or a fraction of zeros, and with a decimal point. A text such as `1,024` goes by
/// `decimal_mark`; without that, by whether a whole number is expected. Separators out of place stay, so no parser
/// takes the result.
std::string plain_figure(std::string_view text, char decimal_mark, bool is_whole);

}  // namespace mapsim::csv
