#include "engine/device.h"

#include "engine/cpu/device.h"
#include "engine/cuda/device.h"
#include "engine/cuda/diagnosis.h"

namespace cairn {

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
  if (options.choice == DeviceChoice::cuda || (options.choice == DeviceChoice::automatic && cuda_card_present())) {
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
