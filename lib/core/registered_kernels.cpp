#include "core/registered_kernels.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include <tendril/backend/device_module.hpp>
#include <tendril/backend/kernels.hpp>

#include "base/fail.hpp"
#include "base/fork_safe_mutex.hpp"
#include "core/direct_kernels.hpp"

namespace tendril::detail {

/// A published list never changes and is never freed, so readers need no lock.
struct KernelList {
  struct Entry {
    const backend::DeviceModule* module;  ///< Null for the CPU.
    const backend::Primitive* primitive;
    backend::Kernel kernel;
    backend::Accepts accepts;
  };

  std::vector<Entry> newest_first;
  const KernelList* older = nullptr;  ///< Keeps replaced lists from looking leaked.
};

constinit std::atomic<const KernelList*> registered_cpu_kernels = nullptr;

namespace {

using Entries = std::vector<KernelList::Entry>;

constinit std::atomic<const KernelList*> registered_module_kernels = nullptr;
constinit const KernelList* newest_list = nullptr;

const backend::DeviceModule* module_or_null(Device device) {
  return device == tendril::cpu ? nullptr : &backend::module_of(device);
}

std::atomic<const KernelList*>& list_for(Device device) {
  return device == tendril::cpu ? registered_cpu_kernels : registered_module_kernels;
}

std::span<const KernelList::Entry> entries_for(Device device) {
  const KernelList* list = list_for(device).load(std::memory_order_acquire);
  return list == nullptr ? std::span<const KernelList::Entry>() : list->newest_first;
}

template <std::invocable<Entries&> Change>
void publish(Device device, const Change& change) {
  ForkSafeMutex<KernelList> mutex;
  const std::scoped_lock lock(mutex);
  const std::span current = entries_for(device);
  Entries entries(current.begin(), current.end());
  change(entries);
  newest_list = new KernelList{std::move(entries), newest_list};
  list_for(device).store(newest_list->newest_first.empty() ? nullptr : newest_list);
  cpu::cached_direct_kernels = nullptr;
}

}  // namespace

bool lists_cpu_kernel(const backend::Primitive& primitive) {
  return std::ranges::count(entries_for(tendril::cpu), &primitive, &KernelList::Entry::primitive) >
         0;
}

bool lists_kernel(const backend::Primitive& primitive, Device device) {
  return std::ranges::any_of(entries_for(device), [&](const KernelList::Entry& entry) {
    return entry.primitive == &primitive && entry.module == module_or_null(device);
  });
}

backend::Kernel find_registered_kernel(const backend::Call& call, Device device) {
  for (const KernelList::Entry& entry : entries_for(device)) {
    if (entry.primitive == &call.primitive && entry.module == module_or_null(device) &&
        (entry.accepts == nullptr || entry.accepts(call))) {
      return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace tendril::detail

namespace tendril::backend {

const Primitive& find_primitive(std::string_view name) {
  const auto found = std::ranges::find(primitives(), name, &Primitive::name);
  if (found == primitives().end()) {
    detail::fail<ValueError>("there is no primitive \"", name,
                             "\"; use a name that a counter or backend::primitives() shows");
  }
  return **found;
}

void register_kernel(std::string_view module, const Primitive& op, Kernel kernel, Accepts accepts) {
  const Device device = find_device(module);
  if (kernel == nullptr) {
    detail::fail<ValueError>("register_kernel: the kernel for ", op.name, " is null");
  }
  if (op.infer == nullptr && !op.data_dependent_shape) {
    detail::fail<ValueError>("register_kernel: ", op.name,
                             " has no `infer` rule, so its outputs cannot be allocated");
  }
  if (op.shortcut != nullptr && op.kernel == nullptr && op.definition == nullptr) {
    detail::fail<ValueError>("register_kernel: ", op.name,
                             " is a view or a transfer, and runs no kernel on any device");
  }
  const detail::KernelList::Entry entry{detail::module_or_null(device), &op, kernel, accepts};
  detail::publish(device,
                  [&](detail::Entries& entries) { entries.insert(entries.begin(), entry); });
}

void unregister_kernels(std::string_view module, const Primitive& op) {
  const Device device = find_device(module);
  const DeviceModule* owner = detail::module_or_null(device);
  detail::publish(device, [&](detail::Entries& entries) {
    std::erase_if(entries, [&](const detail::KernelList::Entry& entry) {
      return entry.module == owner && entry.primitive == &op;
    });
  });
}

}  // namespace tendril::backend
