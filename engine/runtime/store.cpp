#include "engine/runtime/store.h"

#include <stdexcept>

#include <fmt/core.h>

namespace cairn {

Store::Store(Device& device, std::size_t arena_bytes, Position* heartbeat)
    : device_(device),
      arena_(own(arena_bytes)),
      fault_(own<FaultRecord>(1)),
      run_(own<Position>(1)),
      heartbeat_(heartbeat != nullptr ? static_cast<Position*>(device.share(heartbeat, sizeof *heartbeat))
                                      : own<Position>(1)),
      node_times_(own<std::uint64_t>(kMostNodes + 1)) {}

std::span<std::byte> Store::own(std::size_t bytes) {
  return {buffers_.emplace_back(device_.allocate(std::max(bytes, kAlignment))).get(), bytes};
}

void Store::allocate(const std::string& name, std::size_t bytes) { named_[name] = own(bytes); }

void Store::name_part(const std::string& name, const std::string& whole, std::size_t offset, std::size_t bytes) {
  named_[name] = at(whole).subspan(offset, bytes);
}

std::span<std::byte> Store::at(const std::string& name) const {
  const auto found = named_.find(name);
  if (found == named_.end()) throw std::logic_error("nothing is stored as " + name);
  return found->second;
}

std::optional<FaultRecord> Store::fault() const {
  FaultRecord record;
  device_.download(&record, fault_, sizeof record);
  return record.raised != 0 ? std::optional(record) : std::nullopt;
}

void Store::clear_fault() {
  const FaultRecord clear;
  device_.upload(fault_, &clear, sizeof clear);
}

void Store::raise_fault() {
  const std::int32_t raised = 1;  // an earlier fault keeps its details
  device_.upload(&fault_->raised, &raised, sizeof raised);
}

bool is_non_finite(const FaultRecord& fault) { return fault.check == Check::finite || !std::isfinite(fault.value); }

std::string describe(const FaultRecord& fault) {
  switch (fault.check) {
    case Check::index:
      return fmt::format("the index at element {} is {}, outside [0, {})", fault.element, fault.index, fault.limit);
    case Check::count:
      return fmt::format("the count at element {} is {}, outside [0, {}]", fault.element, fault.index, fault.limit);
    case Check::coordinate:
      return fmt::format("row {} has the coordinate {}, outside ±{}", fault.element, fault.value, fault.limit);
    case Check::order:
      return fmt::format("row {} has reversed coordinates: an end minus its start is {}", fault.element, fault.value);
    default:
      return fmt::format("element {} is {}", fault.element, fault.value);
  }
}

}  // namespace cairn
