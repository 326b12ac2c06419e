#include "traces/pasted/figures.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/text.hpp"

namespace mapsim::pasted {
namespace {

constexpr std::size_t npos = std::string_view::npos;

/// In lower case, with one space between words, since terminals and mail wrap long lines.
std::string as_one_line(std::string_view text) {
  std::string line;
  for (const char c : lower_case(with_plain_spaces(text))) {
    const bool is_space = static_cast<unsigned char>(c) <= ' ';
    if (!is_space || !line.ends_with(' ')) line += is_space ? ' ' : c;
  }
  return line;
}

/// The text from the first `marker` up to the next, and at most `length` bytes of it, as one line.
std::string passage(std::string_view text, std::string_view marker, std::size_t length, Figures& figures) {
  const std::string_view first_word = marker.substr(0, marker.find(' '));
  const std::string plain = lower_case(marker);
  std::size_t start = npos;
  for (std::size_t at = text.find(first_word); at != npos; at = text.find(first_word, at + 1)) {
    if (!as_one_line(text.substr(at, 2 * marker.size())).starts_with(plain)) continue;
    if (++figures.count == 1) start = at;
    if (figures.count == 2) length = std::min(length, at - start);
  }
  if (start == npos) return {};
  figures.line = static_cast<std::uint64_t>(std::ranges::count(text.substr(0, start), '\n')) + 1;
  return as_one_line(text.substr(start, length));
}

std::optional<Bytes> size_of(std::string_view text) try { return parse_size(text); } catch (const InputError&) {
  return std::nullopt;  // Under WSL, PyTorch prints 17179869184.00 GiB for what it cannot know.
}

class Message {
 public:
  explicit Message(std::string text) : text_{std::move(text)} {}

  void read(Figures& figures) {
    figures.request = after("tried to allocate ");
    figures.total = first_of({after("total capacity of "), after("total capacty of "), before(" total capacity")});
    figures.free = first_of({after(" of which "), before(" free;")});
    figures.allowed = before(" allowed;");
    figures.process = after("this process has ");
    figures.allocated = first_of({before(" is allocated by pytorch"), before(" already allocated")});
    figures.private_pools = before(" allocated in private pools");
    figures.reserved = before(" reserved in total");
    const auto unused = first_of({before(" is reserved by pytorch but unallocated"), before(" cached)")});
    if (figures.allocated && unused) figures.reserved = *figures.allocated + *unused;
    if (figures.reserved < figures.allocated) figures.reserved.reset();
    figures.rounding = rounding_;
    if (const std::size_t gpu = text_.find("gpu "); gpu != npos) {
      const std::string_view rest = std::string_view{text_}.substr(gpu + 4);
      figures.device = parse_whole(rest.substr(0, rest.find_first_of("; ")));
    }
  }

 private:
  static std::optional<Bytes> first_of(std::initializer_list<std::optional<Bytes>> sizes) {
    const auto* const found = std::ranges::find_if(sizes, [](const auto& size) { return size.has_value(); });
    return found == sizes.end() ? std::nullopt : *found;
  }

  /// A number and its unit, which start at `begin`. PyTorch prints two decimals.
  std::optional<Bytes> size_at(std::size_t begin) {
    const std::size_t space = std::min(text_.find(' ', begin), text_.size() - 1);
    const std::size_t end = std::min(text_.find_first_not_of("bytesikmgp", space + 1), text_.size());
    const std::string unit = text_.substr(space + 1, end - space - 1);
    const auto size = unit.size() > 2 ? size_of(text_.substr(begin, end - begin)) : std::nullopt;
    if (size) rounding_ += size_of("0.005 " + unit).value_or(0_B);
    return size;
  }

  std::optional<Bytes> after(std::string_view words) {
    const std::size_t at = text_.find(words);
    return at == npos || at + words.size() == text_.size() ? std::nullopt : size_at(at + words.size());
  }

  std::optional<Bytes> before(std::string_view words) {
    std::size_t at = text_.find(words);
    for (int word = 0; word < 2 && at != npos; ++word) at = at == 0 ? npos : text_.rfind(' ', at - 1);
    return at == npos ? std::nullopt : size_at(at + 1);
  }

  std::string text_;
  Bytes rounding_;
};

std::optional<Figures> message_in(std::string_view text) {
  Figures figures{.source = Figures::Source::message};
  Message{passage(text, "Tried to allocate", 4096, figures)}.read(figures);
  return figures.request ? std::optional{figures} : std::nullopt;
}

std::optional<Figures> summary_in(std::string_view text) {
  Figures figures{.source = Figures::Source::summary};
  const std::string table = passage(text, "summary, device ID", 16'384, figures);
  // The text in the given cell after a label. The label's own cell is 0.
  const auto cell = [&](std::string_view label, int index) {
    const std::size_t at = table.find(label);
    std::string_view rest = at == npos ? "" : std::string_view{table}.substr(at + label.size());
    for (; index > 0; --index) rest.remove_prefix(std::min(rest.find('|'), rest.size() - 1) + 1);
    return rest.find('|') == npos ? "" : trim(rest.substr(0, rest.find('|')));
  };
  // Releases before 2.0 print MB where they mean MiB.
  const auto size = [&](std::string_view label, int index) {
    std::string figure{cell(label, index)};
    if (figure.size() > 2 && figure[figure.size() - 3] == ' ') figure.insert(figure.size() - 1, "i");
    return size_of(figure);
  };
  figures.device = parse_count(cell("device id", 0));
  figures.failures = parse_count(cell("ooms:", 0));
  figures.retries = parse_count(cell("retries:", 0));
  figures.allocated = size("allocated memory", 1);
  figures.peak_allocated = size("allocated memory", 2);
  figures.reserved = size("reserved memory", 1);
  figures.peak_reserved = size("reserved memory", 2);
  figures.split = size("non-releasable memory", 1);
  return figures.allocated ? std::optional{figures} : std::nullopt;
}

}  // namespace

std::optional<Figures> figures_in(std::string_view text) {
  const auto message = message_in(text);
  return message ? message : summary_in(text);
}

OnlyFigures::OnlyFigures(const Figures& found)
    : InputError{fmt::format(
          "line {}: it is {}, which has totals but no trace; 'mapsim explain' says what they "
          "show. For a trace, {}",
          found.line,
          found.source == Figures::Source::message ? "PyTorch's out-of-memory message" : "PyTorch's memory_summary()",
          how_to_record)},
      figures{found} {}

}  // namespace mapsim::pasted
