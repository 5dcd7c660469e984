#include "engine/runtime/device.h"

#include "engine/cpu/device.h"
#include "engine/cuda/device.h"
#include "engine/cuda/diagnosis.h"

namespace cairn {

Task in_order(std::vector<Task> tasks) {
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
  if (wants_cuda(options.choice)) {
    const CudaFacts facts = gather_cuda_facts(options.card);
    require_usable(facts);  // a build without CUDA never passes
#ifdef CAIRN_HAS_CUDA
    use_threads(options.threads);
    return open_cuda_device(facts.card.value());
#endif
  }
  return open_cpu_device(options.threads);
}

}  // namespace cairn
