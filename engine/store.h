#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/checked.h"
#include "engine/device.h"

namespace cairn {

// All the device memory of a job: the arena that its programs share, the fault record, and named tensors that outlive
// a step.
class Store {
 public:
  Store(Device& device, std::size_t arena_bytes);

  Device& device() const { return device_; }
  std::span<std::byte> arena() const { return arena_; }

  // Zeros.
  void allocate(const std::string& name, std::size_t bytes);
  void name_part(const std::string& name, const std::string& whole, std::size_t offset, std::size_t bytes);
  std::span<std::byte> at(const std::string& name) const;

  FaultRecord* fault_record() const { return fault_; }
  // Waits for the device.
  std::optional<FaultRecord> fault() const;
  void clear_fault();

 private:
  std::span<std::byte> own(std::size_t bytes);

  Device& device_;
  std::vector<Buffer> buffers_;
  std::span<std::byte> arena_;
  FaultRecord* fault_;
  std::map<std::string, std::span<std::byte>> named_;
};

// As in "element 12 is 81, outside [0, 81)".
std::string describe(const FaultRecord& fault);

}  // namespace cairn
