#include "engine/train/injection.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <ranges>
#include <regex>
#include <thread>

#include "engine/io/error.h"
#include "engine/runtime/binder.h"
#include "engine/runtime/stray_kernels.h"

namespace cairn {
namespace {

using Kind = Injection::Kind;

constexpr double kSlowdown = 0.3;
constexpr std::size_t kMostInjections = 32;  // the bits of Heartbeat::injections_fired

Injection parse_injection(const std::string& text, int ranks) {
  constexpr std::array<std::string_view, 5> kKinds{"nan", "bounds", "crash", "hang", "slow"};
  const std::regex form(
      R"((nan|bounds|crash|hang|slow):([^@]{1,200})@([1-9]\d{0,8})(,once|,(rank|output)=\d{1,5}){0,3})");
  std::smatch match;
  if (!std::regex_match(text, match, form)) {
    reject(
        "--inject {}: expected KIND:NODE@ITERATION[,once][,rank=R][,output=K], where KIND is nan, bounds, crash, "
        "hang or slow, and iterations count from 1",
        text);
  }
  const auto option = [&](const std::string& name) {
    const std::size_t at = text.find(name, match.position(3));
    return at == std::string::npos ? std::nullopt : std::optional(std::stoi(text.substr(at + name.size())));
  };
  Injection injection{static_cast<Kind>(std::ranges::find(kKinds, match.str(1)) - kKinds.begin()),
                      match.str(2),
                      std::stoi(match.str(3)),
                      text.find(",once", match.position(3)) != std::string::npos,
                      option(",rank=").value_or(0),
                      option(",output=")};
  if (injection.rank >= ranks) reject("--inject {}: the last rank is {}", text, ranks - 1);
  return injection;
}

std::vector<Tensor> nan_targets(const Node& node, const Injection& injection) {
  std::vector<Tensor> targets;
  for (int index = 0; index < std::ssize(node.outputs); ++index) {
    const Tensor& output = node.outputs[index];
    const bool real = output.dtype == DType::f32 || output.dtype == DType::bf16;
    if (real && injection.output.value_or(index) == index) targets.push_back(output);
  }
  return targets;
}

Tensor index_input(const Node& node) {
  const auto found = std::ranges::find(node.inputs, DType::i32, [](const NamedTensor& in) { return in.tensor.dtype; });
  return found == node.inputs.end() ? Tensor{} : found->tensor;
}

}  // namespace

std::vector<Injection> parse_injections(const std::vector<std::string>& texts, int ranks) {
  if (texts.size() > kMostInjections) reject("--inject can be given {} times at most", kMostInjections);
  return texts | std::views::transform([&](const auto& text) { return parse_injection(text, ranks); }) |
         std::ranges::to<std::vector>();
}

FaultInjector::FaultInjector(std::vector<Injection> injections, int rank, Heartbeat& heartbeat)
    : injections_(std::move(injections)), rank_(rank), heartbeat_(heartbeat) {}

void FaultInjector::check(const std::vector<const Graph*>& graphs) const {
  for (const Injection& injection : injections_) {
    const Node stand_in;
    const Node* node = injection.node == Injection::kData ? &stand_in : nullptr;
    for (const Graph* graph : graphs) {
      const auto found = std::ranges::find(graph->nodes, injection.node, &Node::name);
      if (node == nullptr && found != graph->nodes.end()) node = &*found;
    }
    if (node == nullptr) reject("--inject: there is no node {}; `cairn graph` lists them", injection.node);
    if (injection.kind == Kind::nan && nan_targets(*node, injection).empty()) {
      reject("--inject: {} has no such floating-point output", injection.node);
    }
    if (injection.kind == Kind::bounds && !index_input(*node)) reject("--inject: {} reads no index", injection.node);
  }
}

bool FaultInjector::is_due(std::size_t index, int iteration) const {
  const Injection& injection = injections_[index];
  if (injection.rank != rank_ || (injection.once && (heartbeat_.injections_fired >> index & 1) != 0)) return false;
  return injection.kind == Kind::slow ? iteration >= injection.iteration : iteration == injection.iteration;
}

bool FaultInjector::any_at(int iteration) const {
  for (std::size_t index = 0; index < injections_.size(); ++index) {
    if (is_due(index, iteration)) return true;
  }
  return false;
}

std::vector<Injection> FaultInjector::take(std::string_view node, int iteration) {
  std::vector<Injection> due;
  for (std::size_t index = 0; index < injections_.size(); ++index) {
    if (injections_[index].node != node || !is_due(index, iteration)) continue;
    heartbeat_.injections_fired |= 1U << index;
    due.push_back(injections_[index]);
  }
  return due;
}

void FaultInjector::delay(const Injection& injection, int iteration) {
  while (injection.kind == Kind::hang) std::this_thread::sleep_for(std::chrono::hours(1));
  if (injection.kind != Kind::slow || slowed_ == iteration) return;
  slowed_ = iteration;
  std::this_thread::sleep_for(std::chrono::duration<double>(kSlowdown * usual_seconds_));
}

void FaultInjector::run_node(Program& program, std::size_t node, int iteration) {
  const Node& victim = program.graph().nodes[node];
  const std::vector<Injection> due = take(victim.name, iteration);
  for (const Injection& injection : due) {
    program.store().device().synchronize();
    delay(injection, iteration);
    if (injection.kind == Kind::crash) bind_kernel(program.store().device(), Binder::items(1), WriteAstray{})();
    if (injection.kind == Kind::bounds) program.write(index_input(victim), std::array{1 << 30});
  }
  program.run_node(node);
  for (const Injection& injection : due) {
    if (injection.kind != Kind::nan) continue;
    // All ones are NaN in both f32 and bf16.
    for (const Tensor& output : nan_targets(victim, injection)) {
      program.write(output, std::vector<std::uint8_t>(output.bytes(), 0xFF));
    }
  }
}

void FaultInjector::read_data(int iteration) {
  for (const Injection& injection : take(Injection::kData, iteration)) {
    delay(injection, iteration);
    if (injection.kind == Kind::crash) std::raise(SIGSEGV);
  }
}

void FaultInjector::observe(double seconds) {
  if (slowed_ != 0 && usual_seconds_ != 0) return;
  usual_seconds_ = usual_seconds_ == 0 ? seconds : 0.9 * usual_seconds_ + 0.1 * seconds;
}

}  // namespace cairn
