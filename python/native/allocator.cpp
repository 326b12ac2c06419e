// An allocator that is a Python class, and the driver as it sees it.
#include "policies/allocator.hpp"

#include <nanobind/stl/optional.h>

#include "python/native/bindings.hpp"
#include "python/native/enrol.hpp"
#include "python/native/policy_object.hpp"

namespace mapsim::python {
namespace {

using namespace nb::literals;
using Number = std::uint64_t;

Stream stream_of(std::optional<std::uint16_t> stream) { return stream ? Stream{*stream} : Stream::any; }

std::optional<std::uint32_t> number_of(Stream stream) {
  return stream == Stream::any ? std::nullopt : std::optional{index_of(stream)};
}

class PythonAllocator final : public Allocator {
 public:
  PythonAllocator(Driver& driver, const Settings& settings) : object_{kind, settings, driver} {}
  PythonAllocator(const PythonAllocator&) = delete;
  PythonAllocator& operator=(const PythonAllocator&) = delete;
  ~PythonAllocator() override {
    const WithGil gil;
    blocks_.clear();
  }

  std::optional<Block> allocate(const Request& request) override { return serve("allocate", request); }
  std::optional<Block> retry(const Request& request) override { return serve("retry", request); }

  void release(const Block& block, Stream stream) override {
    const auto arguments = [&] {
      const auto entry = blocks_.extract(block.token);
      if (!entry) throw ContractError{"a block is released that is not in use"};
      return nb::make_tuple(entry.mapped(), index_of(stream));
    };
    object_.call("release", arguments, [](nb::handle) {});
  }

  void empty_cache() override { object_.tell("empty_cache"); }
  void after_sync(Stream stream) override { object_.tell("after_sync", number_of(stream)); }
  void open_pool(Pool pool, PoolOptions options) override {
    object_.tell("open_pool", index_of(pool), options.no_split, options.use_on_oom);
  }
  void close_pool(Pool pool) override { object_.tell("close_pool", index_of(pool)); }
  void empty_pool(Pool pool) override { object_.tell("empty_pool", index_of(pool)); }
  [[nodiscard]] bool is_stream_ordered() const override {
    return object_.call(
        "is_stream_ordered", [] { return nb::make_tuple(); }, [](nb::handle it) { return nb::cast<bool>(it); });
  }

 private:
  std::optional<Block> serve(const char* method, const Request& request) {
    const auto arguments = [&] {
      return nb::make_tuple(object_.record("Request", request.size.count, index_of(request.stream),
                                           index_of(request.pool), index_of(request.site)));
    };
    return object_.call(method, arguments, [&](const nb::object& result) -> std::optional<Block> {
      if (result.is_none()) return std::nullopt;
      const auto number = [&](const char* name) { return nb::cast<Number>(nb::getattr(result, name, nb::none())); };
      const Block block{{number("address")}, {number("size")}, ++serial_};
      if (block.size < request.size) throw nb::cast_error{};
      blocks_.emplace(block.token, result);
      return block;
    });
  }

  PolicyObject object_;
  std::unordered_map<std::uint64_t, nb::object> blocks_;  // By token: each comes back as the object that it was.
  std::uint64_t serial_ = 0;
};

void bind_driver(nb::module_& module) {
  using Self = const Lent<Driver>&;
  nb::class_<Segment>(module, "Segment")
      .def_prop_ro("address", [](const Segment& segment) { return segment.address.value; })
      .def_prop_ro("size", [](const Segment& segment) { return segment.size.count; });
  const auto malloc = [](Self self, Number size) { return self->malloc({size}); };
  const auto free = [](Self self, const Segment& segment) { self->free(segment); };
  const auto reserve = [](Self self, Number size, std::optional<Number> hint) {
    return self->reserve({size}, hint ? std::optional{VirtualAddress{*hint}} : std::nullopt).value;
  };
  const auto unreserve = [](Self self, Number address, Number size) { self->unreserve({address}, {size}); };
  const auto create = [](Self self, Number size) {
    const auto handle = self->create({size});
    return handle ? std::optional{static_cast<Number>(*handle)} : std::nullopt;
  };
  const auto map = [](Self self, Number address, Number size, Number handle) {
    self->map({address}, {size}, Handle{handle});
  };
  const auto set_access = [](Self self, Number address, Number size) { self->set_access({address}, {size}); };
  const auto unmap = [](Self self, Number address, Number size) { self->unmap({address}, {size}); };
  const auto release = [](Self self, Number handle) { self->release(Handle{handle}); };
  const auto fence = [](Self self, std::uint16_t stream) { return static_cast<Number>(self->fence(Stream{stream})); };
  const auto query = [](Self self, Number mark) { return self->query(Fence{mark}); };
  const auto wait = [](Self self, std::uint16_t stream, Number mark) { self->wait(Stream{stream}, Fence{mark}); };
  const auto sync = [](Self self, std::optional<std::uint16_t> stream) { self->sync(stream_of(stream)); };
  nb::class_<Lent<Driver>>(module, "Driver")
      .def("malloc", malloc, "size"_a)
      .def("free", free, "segment"_a)
      .def("reserve", reserve, "size"_a, "hint"_a = nb::none())
      .def("unreserve", unreserve, "address"_a, "size"_a)
      .def("create", create, "size"_a)
      .def("map", map, "address"_a, "size"_a, "handle"_a)
      .def("set_access", set_access, "address"_a, "size"_a)
      .def("unmap", unmap, "address"_a, "size"_a)
      .def("release", release, "handle"_a)
      .def("fence", fence, "stream"_a)
      .def("query", query, "fence"_a)
      .def("wait", wait, "stream"_a, "fence"_a)
      .def("sync", sync, "stream"_a = nb::none())
      .def("total_memory", [](Self self) { return self->total_memory().count; })
      .def("free_memory", [](Self self) { return self->free_memory().count; })
      .def("granularity", [](Self self) { return self->granularity().count; });
}

}  // namespace

void bind_allocators(nb::module_& module) {
  bind_driver(module);
  module.def("add_allocator", enrol<Allocator, PythonAllocator>);
}

}  // namespace mapsim::python
