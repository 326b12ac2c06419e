#include "models/modelled_driver.hpp"

#include "core/error.hpp"
#include "tests/support/cases.hpp"

namespace mapsim::test {
namespace {

Segment must_malloc(Driver& driver, Bytes size) { return driver.malloc(size).value_or(Segment{}); }
Handle must_create(Driver& driver, Bytes size) { return driver.create(size).value_or(Handle::none); }

}  // namespace

TEST_CASE("the driver fills its capacity to the byte and no further") {
  ModelledDriver driver{{.capacity = 6_MiB}};
  const Segment first = must_malloc(driver, 4_MiB);
  CHECK(!driver.malloc(2_MiB + 1_B));
  CHECK(driver.create(2_MiB));
  CHECK(driver.free_memory() == 0_B);
  driver.free(first);
  CHECK(driver.reserved() == 2_MiB);
  CHECK_THROWS_AS(driver.free(first), ContractError);
}

TEST_CASE("addresses are aligned, move one way and are never reused") {
  ModelledDriver rising;
  const Segment first = must_malloc(rising, 1_B);
  rising.free(first);
  CHECK(must_malloc(rising, 1_B).address == first.address + 2_MiB);
  ModelledDriver falling{{.order = AddressOrder::falling}};
  const VirtualAddress top = must_malloc(falling, 2_MiB).address;
  CHECK(must_malloc(falling, 3_MiB).address == top - 4_MiB);
}

TEST_CASE("memory goes back once its handle is released and unmapped everywhere") {
  ModelledDriver driver;
  const VirtualAddress range = driver.reserve(8_MiB, {});
  const Handle handle = must_create(driver, 2_MiB);
  driver.map(range, 2_MiB, handle);
  driver.map(range + 4_MiB, 2_MiB, handle);
  driver.release(handle);
  driver.unmap(range, 2_MiB);
  CHECK(driver.reserved() == 2_MiB);
  driver.unmap(range + 4_MiB, 2_MiB);
  CHECK(driver.reserved() == 0_B);
}

TEST_CASE("the rules of virtual memory are enforced") {
  ModelledDriver driver;
  const VirtualAddress range = driver.reserve(8_MiB, {});
  const Handle handle = must_create(driver, 4_MiB);
  CHECK_THROWS_AS(driver.create(3_MiB), ContractError);
  CHECK_THROWS_AS(driver.reserve(1_MiB, {}), ContractError);
  CHECK_THROWS_WITH(driver.map(range, 2_MiB, handle), Contains("whole handle"));
  CHECK_THROWS_WITH(driver.map(range + 6_MiB, 4_MiB, handle), Contains("not reserved"));
  CHECK_THROWS_AS(driver.map(range, 4_MiB, must_malloc(driver, 4_MiB).handle), ContractError);
  driver.map(range, 4_MiB, handle);
  CHECK_THROWS_WITH(driver.map(range + 2_MiB, 4_MiB, handle), Contains("already mapped"));
  CHECK_THROWS_AS(driver.set_access(range, 8_MiB), ContractError);
  CHECK_THROWS_AS(driver.unmap(range, 2_MiB), ContractError);
  CHECK_THROWS_WITH(driver.unreserve(range, 8_MiB), Contains("still mapped"));
  driver.release(handle);
  CHECK_THROWS_AS(driver.release(handle), ContractError);
}

TEST_CASE("each call costs its time, and runs count once") {
  const DriverCosts costs{{1, 0.5}, {2}, {4}, {8}, {16}, {32}, {64}, {128}, {256}};
  ModelledDriver driver{{.costs = costs}};
  driver.free(must_malloc(driver, 4_MiB));
  CHECK(driver.totals().seconds == 1 + 2 + 2);
  driver.reset_totals();

  const VirtualAddress range = driver.reserve(4_MiB, {});
  for (const Bytes offset : {0_MiB, 2_MiB}) driver.map(range + offset, 2_MiB, must_create(driver, 2_MiB));
  driver.set_access(range, 4_MiB);
  for (const Bytes offset : {0_MiB, 2_MiB}) driver.unmap(range + offset, 2_MiB);
  CHECK(driver.totals().seconds == 4 + 2 * (16 + 32 + 64 + 128));
  CHECK(driver.totals().allocs == 1);
  CHECK(driver.totals().frees == 1);
}

TEST_CASE("a fence is complete only after the host has waited for its stream") {
  ModelledDriver driver;
  const Fence one = driver.fence(Stream{1});
  const Fence two = driver.fence(Stream{2});
  driver.sync(Stream{1});
  CHECK(driver.query(one));
  CHECK(!driver.query(two));
  CHECK(!driver.query(driver.fence(Stream{1})));
  driver.free(must_malloc(driver, 1_B));
  CHECK(driver.query(two));
}

}  // namespace mapsim::test
