#include "tools/train/drift.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "engine/cpu/limits.h"

namespace cairn {
namespace {

constexpr int kWarmUp = 5;  // iterations that touch memory and generate code for the first time

double total_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

}  // namespace

DriftDetector::DriftDetector(std::vector<NodeLabel> labels) : labels_(std::move(labels)) {}

std::optional<std::string> DriftDetector::add(const std::vector<NodeCost>& nodes, double data) {
  if (++iterations_ <= kWarmUp) return {};
  current_.seconds.resize(labels_.size() + 1);
  current_.work.resize(labels_.size() + 1);
  for (const NodeCost& node : nodes) {
    current_.seconds[node.label] += node.seconds;
    current_.work[node.label] += node.work();
  }
  current_.seconds.back() += data;
  if ((iterations_ - kWarmUp) % kWindow != 0) return {};
  auto verdict = judge();
  current_ = {};
  return verdict;
}

std::optional<std::string> DriftDetector::judge() {
  if (usual_.seconds.empty()) usual_ = current_;
  // A node's time has a fixed share, so it lies between its usual time and that scaled by its work.
  std::vector<double> excess;
  double least = 0;
  double most = 0;
  for (std::size_t index = 0; index < current_.seconds.size(); ++index) {
    const double usual = usual_.seconds[index];
    const double growth = (current_.work[index] + 1) / (usual_.work[index] + 1);
    least += usual * std::min(growth, 1.0);
    most += usual * std::max(growth, 1.0);
    excess.push_back(current_.seconds[index] - usual * std::max(growth, 1.0));
  }
  if (total_of(current_.seconds) < least) usual_ = current_;
  const double lost = total_of(excess);
  slow_windows_ = lost > kTolerance * most ? slow_windows_ + 1 : 0;
  if (slow_windows_ < kSlowWindows) return {};

  slow_windows_ = 0;
  const std::size_t worst = std::ranges::max_element(excess) - excess.begin();
  std::string culprit = "every node has slowed, as when the machine is busy or hot";
  // A large node has a large part of the loss even when all slow down alike.
  if (const double share = usual_.seconds[worst] / most; excess[worst] > lost * (share + (1 - share) / 3)) {
    culprit = fmt::format("{} has grown from {:.1f} to {:.1f} ms",
                          worst == labels_.size() ? "the wait for data" : "node " + labels_[worst].name,
                          usual_.seconds[worst] * 1e3 / kWindow, current_.seconds[worst] * 1e3 / kWindow);
  }
  return fmt::format("a step takes {:.0f}% longer for the same work: {}", 100 * lost / most, culprit);
}

std::optional<std::string> StragglerDetector::add(const std::vector<Effort>& ranks) {
  if (ranks.size() < 2 || ++iterations_ <= kWarmUp) return {};
  sums_.resize(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    sums_[rank].seconds += ranks[rank].seconds;
    sums_[rank].work += ranks[rank].work;
  }
  if ((iterations_ - kWarmUp) % DriftDetector::kWindow != 0) return {};

  std::vector<Effort> sums = std::exchange(sums_, {});
  const std::size_t slowest = std::ranges::max_element(sums, {}, &Effort::seconds) - sums.begin();
  const Effort straggler = sums[slowest];
  std::ranges::sort(sums, {}, &Effort::seconds);
  const Effort typical = sums[(sums.size() - 1) / 2];
  const double excess = straggler.seconds / (typical.seconds * std::max(straggler.work / typical.work, 1.0)) - 1;
  if (slowest != std::exchange(slowest_, slowest)) slow_windows_ = 0;
  slow_windows_ = excess > DriftDetector::kTolerance ? slow_windows_ + 1 : 0;
  // One window more than a rank needs to name its own slow node, which says more.
  if (slow_windows_ <= DriftDetector::kSlowWindows + 1) return {};
  slow_windows_ = 0;
  return fmt::format("rank {} takes {:.0f}% longer than the others for the same work, and they wait for it", slowest,
                     100 * excess);
}

std::string describe_host_memory() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return fmt::format("{} MiB resident, {} MiB free", pages * getpagesize() >> 20, usable_memory() >> 20);
}

}  // namespace cairn
