#pragma once

#include <cstring>
#include <future>
#include <vector>

#include "engine/runtime/program.h"

namespace cairn {

// A value on its way to the host.
template <class T>
class Later {
 public:
  Later(const Store& store, const void* from) : bytes_(store.device().download_later(from, sizeof(T))) {}
  Later(const Program& program, const Tensor& tensor) : Later(program.store(), program.address(tensor.value)) {}

  // Waits for it. To be called once.
  T get() {
    T value;
    std::memcpy(&value, bytes_.get().data(), sizeof value);
    return value;
  }

 private:
  std::future<std::vector<std::byte>> bytes_;
};

}  // namespace cairn
