#include "engine/cpu/gloo.h"
#include "engine/cpu/strict.h"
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

std::unique_ptr<Collective> open_collective(Device& device, const Membership& membership) {
  if (membership.ranks == 1) return std::make_unique<Alone>();
#ifdef CAIRN_HAS_CUDA
  if (device.target() == Target::cuda) return open_nccl(device.stream(), membership);
#endif
  if (device.target() == Target::strict) return queue_sums(device, open_gloo(membership));
  return open_gloo(membership);
}

}  // namespace cairn
