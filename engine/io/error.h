#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace cairn {

// A bad config, bad data or an unfit machine: the user can mend it, and the message says what to mend.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A file that cannot be read or written just now, whatever it holds. Trying again may succeed.
class StorageError : public InputError {
 public:
  using InputError::InputError;
};

// A failed call into a device's runtime or one of its libraries.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A sticky error, which is how a GPU crashes: earlier work has failed, and so does every call from now on.
class DeviceLost : public DeviceError {
 public:
  using DeviceError::DeviceError;
};

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace cairn
