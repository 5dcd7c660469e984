// Chooses among the devices and their collectives.

#include "engine/cpu/device.h"
#include "engine/cpu/gloo.h"
#include "engine/cpu/strict.h"
#include "engine/cuda/device.h"
#include "engine/cuda/diagnosis.h"
#include "engine/cuda/nccl.h"
#include "engine/runtime/collective.h"
namespace cairn {
namespace {

class Alone final : public Collective {
 public:
  void all_reduce(float*, Index) override {}
  void join() override {}
  std::vector<std::string> all_gather(std::string bytes) override { return {std::move(bytes)}; }
};

}  // namespace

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

std::unique_ptr<Collective> open_collective(Device& device, const Membership& membership) {
  if (membership.ranks == 1) return std::make_unique<Alone>();
#ifdef CAIRN_HAS_CUDA
  if (device.target() == Target::cuda) return open_nccl(device.stream(), membership);
#endif
  if (device.target() == Target::strict) return queue_sums(device, open_gloo(membership));
  return open_gloo(membership);
}

}  // namespace cairn
