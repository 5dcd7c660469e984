// Usage: cairn_launches CONFIG [SETTING...]
// Prints, as JSON, what each node of a training step at 800x1333 would launch on a GPU. It runs no kernel.

#include <regex>

#include <cxxabi.h>
#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <sys/mman.h>

#include "data/image/resize.h"
#include "engine/cpu/cpu_device.h"
#include "ops/optim/solver.h"
#include "tools/detection/programs.h"

namespace cairn {
namespace {

using Json = nlohmann::ordered_json;

// A launch's body is a lambda within launch_cpu<Kernel>.
std::string kernel_of(const CpuQueue::Body& body) {
  const std::unique_ptr<char, decltype(&std::free)> type(
      abi::__cxa_demangle(body.target_type().name(), nullptr, nullptr, nullptr), &std::free);
  const std::string name = std::regex_replace(type.get(), std::regex("cairn::| "), "");
  std::smatch match;
  std::regex_search(name, match, std::regex(R"(launch_cpu<(.*?)>\()"));
  return match[1];
}

// Takes a GPU's work items, and lists them.
class Listener final : public CpuDevice {
 public:
  Listener() : CpuDevice(1) {}

  Target target() const override { return Target::strict; }
  Buffer allocate(std::size_t bytes) override {
    void* start = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
  }

  void launch(const Work& work, Index pack, const Body& body) override {
    heard.push_back({{"kernel", kernel_of(body)},
                     {"rows", work.rows.capacity},
                     {"counted", work.rows.data != nullptr},
                     {"per_row", work.per_row * (pack == 0 ? 1 : work.channels / pack)},
                     {"channels", work.channels}});
  }
  using CpuDevice::bind;
  Command bind(Mark) override {
    return [] {};
  }
  Command bind(const Convolution& c) override {
    return [this, c] {
      constexpr std::array kPasses{"forward", "data_gradient", "weight_gradient"};
      heard.push_back({{"pass", kPasses.at(std::to_underlying(c.pass))},
                       {"rows", c.batch},
                       {"counted", c.count != nullptr},
                       {"flops", c.flops()},
                       {"x", {c.height, c.width, c.in_channels}},
                       {"y", {c.out_height(), c.out_width(), c.out_channels}},
                       {"kernel_size", c.kernel_size},
                       {"addend", c.addend != nullptr},
                       {"gate", c.gate != nullptr}});
    };
  }

  Json heard = Json::array();
};

void list_nodes(Program& program, Listener& device, Json& nodes) {
  for (std::size_t index = 0; index < program.graph().nodes.size(); ++index) {
    const Node& node = program.graph().nodes[index];
    Json tensors = Json::array();
    const auto add = [&](const Tensor& tensor) {
      const bool is_table = tensor.dtype == DType::u8 && !program.graph().values[tensor.value].input;
      if (!is_table)
        tensors.push_back({{"bytes", tensor.bytes()}, {"rows", tensor[0]}, {"counted", tensor.count != kNoValue}});
    };
    std::ranges::for_each(node.inputs, add, &NamedTensor::tensor);
    std::ranges::for_each(node.outputs, add);
    if (program.is_timed(index, Timing::phases)) program.mark(index);
    program.run_node(index);
    if (index + 1 == program.graph().nodes.size()) program.mark(index + 1);
    nodes.push_back({{"name", node.name},
                     {"op", node.op->name()},
                     {"tensors", tensors},
                     {"launches", std::exchange(device.heard, Json::array())}});
  }
}

Json list_step(Config config) {
  Listener device;
  resolve_for_device(config, device);
  resolve_for_data(config, std::vector<std::string>(80), 1);
  const Size shape = padded_size({1333, 800}, config.input.pad_to);
  const auto step = plan_training(config, {.objects = 100, .polygons = 100, .points = 10000, .shapes = {shape}});
  Store store(device, step.plan.bytes);
  Weights weights(store, ParameterLayout(step.parameters));
  weights.allocate_gradients();
  const Solver solver(config.solver);
  for (const std::string& name : solver.state()) store.allocate(name, weights.layout().trained_size() * sizeof(float));

  Json nodes = Json::array();
  list_nodes(ProgramCache(step, store).at(shape_of(shape)), device, nodes);
  Program program(solver.update_graph(weights.layout(), 1, 1), store);
  list_nodes(program, device, nodes);
  return nodes;
}

}  // namespace
}  // namespace cairn

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  const cairn::Config config = cairn::load_config(arguments.at(0), {arguments.begin() + 1, arguments.end()});
  fmt::print("{}\n", cairn::list_step(config).dump());
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
