#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/checked.h"
#include "engine/runtime/device.h"

namespace cairn {

// Where a device is. Before each node it leaves this where a supervisor can read it, even after a crash.
struct alignas(16) Position {
  std::array<std::int32_t, 3> run{};  // whatever the host calls this run of a program
  std::int32_t node = -1;
};

// All the device memory of a job: the arena that its programs share, the fault record, and named tensors that outlive
// a step.
class Store {
 public:
  static constexpr std::size_t kMostNodes = 1 << 14;  // of one program

  // `heartbeat` is optional, and lies in pages of the host that outlive the device.
  Store(Device& device, std::size_t arena_bytes, Position* heartbeat = nullptr);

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
  // Sets the record from the host, so that the steps that follow are not applied.
  void raise_fault();

  // Names the runs that are queued from now on.
  void name_run(const std::array<std::int32_t, 3>& run) { device_.upload(run_, &run, sizeof run); }
  const Position* run() const { return run_; }
  Position* heartbeat() const { return heartbeat_; }
  // When the last program's nodes began and when it ended, in nanoseconds of the device's own clock.
  std::uint64_t* node_times() const { return node_times_; }

 private:
  std::span<std::byte> own(std::size_t bytes);
  template <class T>
  T* own(std::size_t count) {
    return reinterpret_cast<T*>(own(count * sizeof(T)).data());
  }

  Device& device_;
  std::vector<Buffer> buffers_;
  std::span<std::byte> arena_;
  FaultRecord* fault_;
  Position* run_;
  Position* heartbeat_;
  std::uint64_t* node_times_;
  std::map<std::string, std::span<std::byte>> named_;
};

// Or else it is a bad index, count or coordinate.
bool is_non_finite(const FaultRecord& fault);

// As in "element 12 is 81, outside [0, 81)".
std::string describe(const FaultRecord& fault);

}  // namespace cairn
