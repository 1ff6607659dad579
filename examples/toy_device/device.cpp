// The least that a device must offer. This one's memory is the heap, and its stream does all work
// at once.

#include <cstring>
#include <memory>
#include <new>

#include <tendril/backend/device_module.hpp>

#include "toy.hpp"

namespace backend = tendril::backend;

namespace {

class ToyModule final : public backend::DeviceModule {
 public:
  std::string_view name() const override { return "toy"; }
  int device_count() const override { return 1; }

  void* allocate(int /*device*/, std::size_t bytes) override { return ::operator new(bytes); }

  void deallocate(int /*device*/, void* memory, std::size_t /*bytes*/) noexcept override {
    ::operator delete(memory);
  }

  void upload(int /*device*/, void* to, const void* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  void download(int /*device*/, void* to, const void* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

  void synchronize(int /*device*/) override {}
};

}  // namespace

void toy::register_device() { backend::register_module(std::make_unique<ToyModule>()); }
