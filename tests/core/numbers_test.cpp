#include "core/numbers.hpp"

#include <random>

#include "core/text.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("a count is whole, in any spelling") {
  for (const char* text : {"1200", " +1200 ", "1,200", "1 200", "1_200", "1'200", "1200.0", "1200,00", "1.2e3",
                           "1.200000000000000000e+03", "12000e-1"}) {
    CAPTURE(text);
    CHECK(parse_count(text) == 1200U);
  }
  CHECK(parse_count("1,23,45,678") == 12'345'678U);
  CHECK(parse_count("18,446,744,073,709,551,615") == UINT64_MAX);
  for (const char* text : {"", "-1", "1.5", "1.200", "1.2E+03", "12,00,0", "1 2", "1k", "e3", "1e", "1e20", "1e-1"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_count(text));
  }
  CHECK(parse_integer("-1,200") == -1200);
  CHECK_FALSE(parse_integer("--1"));
  CHECK_FALSE(parse_integer("9223372036854775808"));
}

TEST_CASE("a real number has a point or a comma, unless that could mark thousands") {
  for (const char* text : {"1234.5", "1234,5", "1,234.5", "1.234,5", "1 234,5", "1,2345e3"}) {
    CAPTURE(text);
    CHECK(parse_number(text) == 1234.5);
  }
  CHECK(parse_number("1.125") == 1.125);
  CHECK(parse_number("0,125") == 0.125);
  CHECK(parse_number("1,000,000") == 1e6);
  CHECK_THROWS_WITH(parse_number("1,500"), Contains("ambiguous"));
  for (const char* text : {"nan", "inf", "1e999", "1.2.3", "1,2,3", "1.5x", "."}) {
    CAPTURE(text);
    CHECK_FALSE(parse_number(text));
  }
}

TEST_CASE("times and shares take their units") {
  CHECK(parse_seconds("0.5") == 0.5);
  CHECK(parse_seconds("250 ms") == 0.25);
  CHECK(parse_seconds("1,5min") == 90);
  CHECK_FALSE(parse_seconds("2 MiB"));
  CHECK_THROWS_WITH(parse_seconds("1,500 ms"), Contains("ambiguous"));
  CHECK(parse_share("12,5 %") == 0.125);
  CHECK_FALSE(parse_share("%"));
}

TEST_CASE("any whole number reads back from each way of marking its thousands") {
  std::mt19937_64 random{1};
  for (int round = 0; round < 1000; ++round) {
    const std::uint64_t number = (random() >> (random() % 44)) | 1U << 20U;
    for (const char mark : {',', '.', ' ', '_', '\''}) {
      std::string text = with_commas(number);
      std::ranges::replace(text, ',', mark);
      REQUIRE(parse_count(text) == number);
      REQUIRE(parse_number(text) == static_cast<double>(number));
    }
  }
}

}  // namespace mapsim::test
