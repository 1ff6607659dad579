#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

namespace tendril {

namespace detail {
struct DeviceAccess;
}

/// Where a tensor's elements live. The default is the CPU.
class Device {
 public:
  constexpr Device() = default;

  /// Which of its module's devices this is, from 0.
  constexpr int index() const { return index_; }

  friend constexpr bool operator==(Device, Device) = default;

 private:
  friend detail::DeviceAccess;

  std::uint8_t module_ = 0;
  std::uint8_t index_ = 0;
};

/// The host, which is the default device.
inline constexpr Device cpu{};

/// GPU number `index` of the module registered as "cuda". Throws DeviceError if there is none.
Device cuda(int index = 0);

/// The CPU, then every device of every registered module.
std::vector<Device> devices();

/// Waits for the work queued on `device`, and throws the first error that it met.
void synchronize(Device device);

/// "cpu", or the module's name and the index, such as "cuda:0".
std::string to_string(Device device);
std::ostream& operator<<(std::ostream& stream, Device device);

}  // namespace tendril
