#include "core/units.hpp"

#include "core/error.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("sizes are read in the spellings of the manual") {
  CHECK(parse_size("1048576") == 1_MiB);
  CHECK(parse_size("80GiB") == 80_GiB);
  CHECK(parse_size(" 80 GB ") == Bytes{80'000'000'000});
  CHECK(parse_size("1.5g") == 1536_MiB);
  CHECK(parse_size("2kB") == 2000_B);
  CHECK(parse_size("2K") == 2048_B);
  CHECK(parse_size("1024 TiB") == max_size);
}

TEST_CASE("sizes are read as spreadsheets write them") {
  for (const char* text : {"1,048,576", "1.048.576", "1 048 576", "1048576.0", "1048576,00", "1.048576E+06"}) {
    CHECK(parse_size(text) == 1_MiB);
  }
  CHECK(parse_size("1,5 GiB") == 1536_MiB);
}

TEST_CASE("a size that could be misread is refused") {
  CHECK_THROWS_WITH(parse_size("1.05E+06"), Contains("lost digits"));
  CHECK_THROWS_WITH(parse_size("1,024 MiB"), Contains("ambiguous"));
  CHECK_THROWS_WITH(parse_size("-1"), Contains("negative"));
  for (const char* text : {"18446744073709551616", "1125899906842625", "17179869184 GiB", "1e400"}) {
    CHECK_THROWS_WITH(parse_size(text), Contains("overflows"));
  }
  for (const char* text : {"", "GiB", "1.5", "12abc", "1..2", "nan", "0x10", "1 2"}) {
    CHECK_THROWS_AS(parse_size(text), InputError);
  }
}

TEST_CASE("sizes and times are shown with three digits") {
  CHECK(format_size(1023_B) == "1023 B");
  CHECK(format_size(1536_KiB) == "1.50 MiB");
  CHECK(format_size(80_GiB) == "80.0 GiB");
  CHECK(format_seconds(0.00125) == "1.25 ms");
}

}  // namespace mapsim::test
