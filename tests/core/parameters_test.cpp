#include "policies/allocator.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {

TEST_CASE("a SPEC takes PyTorch's syntax, and equals signs") {
  CHECK(Spec::parse(" torch , a = 1,b:[2:4,>:8],,a:3").text() == "torch,a:3,b:[2:4,>:8]");
  CHECK_THROWS_WITH(Spec::parse("expandable_segments:True"), Contains("does not start with a name"));
  CHECK_THROWS_WITH(Spec::parse("torch,a"), Contains("has no value"));
  CHECK_THROWS_WITH(Spec::parse("torch,a:[1"), Contains("brackets"));
}

TEST_CASE("settings are typed, checked and defaulted") {
  const Parameter<Bytes> size{"size", 4_MiB, {1_MiB, 1_GiB}, ""};
  const auto way = Parameter<std::string>::choice("way", {"up", "down"}, "", Role::release);
  const auto settings = [&](const char* text) { return Settings{Spec::parse(text), {size.info, way.info}}; };
  CHECK(settings("x")[size] == 4_MiB);
  CHECK(settings("x,size:1g,way:down")[way] == "down");
  CHECK(settings("x,size:4m,way:down").same_tuning(settings("x")));
  CHECK(!settings("x,size:8m").same_tuning(settings("x")));
  CHECK_THROWS_WITH(settings("x,size:2g"), Contains("1MiB to 1GiB"));
  CHECK_THROWS_WITH(settings("x,way:left"), Contains("up|down"));
  CHECK_THROWS_WITH(settings("x,sise:1"), Contains("known keys: size, way"));
}

TEST_CASE("a registry refuses a name twice, and lists the names that it knows") {
  Registry<Allocator> registry;
  registry.add({{"one", "", ""}, {}, {}});
  CHECK_THROWS_AS(registry.add({{"one", "", ""}, {}, {}}), ContractError);
  CHECK_THROWS_WITH(registry.find("two"), Contains("known allocators: one"));
}

}  // namespace mapsim::test
