#include "engine/runtime/device.h"

namespace cairn {

Task in_order(std::vector<Task> tasks) {
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

}  // namespace cairn
