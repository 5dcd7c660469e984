#include "engine/device.h"

#include "engine/cpu/device.h"
#include "engine/error.h"

#ifdef CAIRN_HAS_CUDA
#include "engine/cuda/device.h"
#endif

namespace cairn {

std::unique_ptr<Device> open_device(const DeviceOptions& options) {
#ifdef CAIRN_HAS_CUDA
  if (options.choice == DeviceChoice::cuda || (options.choice == DeviceChoice::automatic && cuda_card_present())) {
    use_threads(options.threads);
    return open_cuda_device();
  }
#else
  if (options.choice == DeviceChoice::cuda) {
    reject("this build of Cairn has no CUDA device: build it where the CUDA toolkit is installed, or use the CPU");
  }
#endif
  return open_cpu_device(options.threads);
}

}  // namespace cairn
