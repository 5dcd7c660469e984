#include "engine/collective.h"

namespace cairn {
namespace {

class Alone final : public Collective {
 public:
  void all_reduce(float*, Index) override {}
  void join() override {}
  std::vector<std::string> all_gather(std::string bytes) override { return {std::move(bytes)}; }
};

}  // namespace

std::unique_ptr<Collective> open_collective(Device&, const Membership&) { return std::make_unique<Alone>(); }

}  // namespace cairn
