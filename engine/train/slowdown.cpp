#include "engine/train/slowdown.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "engine/cpu/limits.h"

namespace cairn {
namespace {

constexpr int kWarmUp = 5;  // iterations that touch memory and generate code for the first time

// Of a step. One node's time varies far less against the others' than against the clock.
constexpr double kNodeTolerance = 0.12;

double total_of(const std::vector<double>& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// The lower of two in the middle.
double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at((values.size() - 1) / 2);
}

}  // namespace

SlowdownWatch::SlowdownWatch(std::vector<NodeLabel> labels)
    : labels_(std::move(labels)), slow_windows_(labels_.size() + 1) {}

std::vector<Slowdown> SlowdownWatch::add(const std::vector<NodeCost>& nodes, double data,
                                         std::optional<double> reference) {
  if (++iterations_ <= kWarmUp) return {};
  current_.seconds.resize(labels_.size() + 1);
  current_.work.resize(labels_.size() + 1);
  for (const NodeCost& node : nodes) {
    current_.seconds[node.label] += node.seconds;
    current_.work[node.label] += node.work();
  }
  current_.seconds.back() += data;
  if (reference) current_.references.push_back(*reference);
  if ((iterations_ - kWarmUp) % kWindow != 0) return {};
  std::vector<Slowdown> found = judge();
  current_ = {};
  return found;
}

double SlowdownWatch::reference_pace() const { return median_of(current_.references) / median_of(usual_.references); }

// How long the typical piece of fixed work takes, against its usual time.
double SlowdownWatch::common_pace() const {
  std::vector<double> paces{reference_pace()};
  const double least = total_of(usual_.seconds) / 1000;
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    if (usual_.seconds[label] < least || std::abs(growth(label) - 1) > 0.15) continue;
    paces.push_back(current_.seconds[label] / (usual_.seconds[label] * growth(label)));
  }
  return median_of(paces);
}

std::vector<Slowdown> SlowdownWatch::judge() {
  if (usual_.seconds.empty()) usual_ = current_;
  // A node's time has a fixed share, so it lies between its usual time and that scaled by its work.
  std::vector<double> most;
  double least = 0;
  for (std::size_t label = 0; label < current_.seconds.size(); ++label) {
    least += usual_.seconds[label] * std::min(growth(label), 1.0);
    most.push_back(usual_.seconds[label] * std::max(growth(label), 1.0));
  }
  const double allowed = total_of(most);
  const double pace = common_pace();

  std::vector<Slowdown> found;
  double explained = 0;  // by single nodes
  for (std::size_t label = 0; label < most.size(); ++label) {
    const double excess = current_.seconds[label] - pace * most[label];
    const double share = excess / (pace * allowed);
    if (share > kNodeTolerance / 2) explained += excess;
    slow_windows_[label] = share > kNodeTolerance ? slow_windows_[label] + 1 : 0;
    if (slow_windows_[label] < kSlowWindows || !named_.insert(label).second) continue;
    const std::string culprit = label == labels_.size() ? "the wait for data" : "operator " + labels_[label].name;
    found.push_back({Slowdown::Kind::one,
                     fmt::format("a step takes {:.0f}% longer for the same work: {} has grown from {:.1f} to {:.1f} ms",
                                 100 * share, culprit, usual_.seconds[label] * 1e3 / kWindow,
                                 current_.seconds[label] * 1e3 / kWindow)});
  }

  const double ratio = (total_of(current_.seconds) - explained) / allowed;
  ratio > 1 + kTolerance ? paces_.push_back(reference_pace()) : paces_.clear();
  if (std::ssize(paces_) == kSlowWindows) {
    if (Slowdown many = blame_many(ratio); named_kinds_.insert(many.kind).second) found.push_back(std::move(many));
    paces_.clear();
  }
  // A slow node must not become the usual, however fast the machine is.
  if (explained == 0 && total_of(current_.seconds) < least) usual_ = current_;
  return found;
}

Slowdown SlowdownWatch::blame_many(double ratio) const {
  const std::string step = fmt::format("a step takes {:.0f}% longer for the same work", 100 * (ratio - 1));
  const double machine = total_of(paces_) / kSlowWindows - 1;
  // The reference lives in the caches, so it feels only a part of what a busy machine does to a step.
  if (machine > (ratio - 1) / 4) {
    return {
        Slowdown::Kind::machine,
        fmt::format("{}, and fixed reference work {:.0f}% longer: the machine is busy or hot", step, 100 * machine)};
  }
  return {Slowdown::Kind::many, step + ": many operators have slowed, though fixed reference work has not"};
}

std::optional<std::string> StragglerWatch::add(const std::vector<Effort>& ranks) {
  if (ranks.size() < 2 || ++iterations_ <= kWarmUp) return {};
  sums_.resize(ranks.size());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    sums_[rank].seconds += ranks[rank].seconds;
    sums_[rank].work += ranks[rank].work;
  }
  if ((iterations_ - kWarmUp) % SlowdownWatch::kWindow != 0) return {};

  const std::vector<Effort> sums = std::exchange(sums_, {});
  std::vector<Effort> sorted = sums;
  std::ranges::sort(sorted, {}, &Effort::seconds);
  const Effort typical = sorted[(sorted.size() - 1) / 2];
  std::optional<std::string> warning;
  for (std::size_t rank = 0; rank < sums.size(); ++rank) {
    const double excess = sums[rank].seconds / (typical.seconds * std::max(sums[rank].work / typical.work, 1.0)) - 1;
    slow_windows_[rank] = excess > SlowdownWatch::kTolerance ? slow_windows_[rank] + 1 : 0;
    // Two windows more than a rank needs to name its own slow node.
    if (warning || slow_windows_[rank] <= SlowdownWatch::kSlowWindows + 1 || !named_.insert(rank).second) continue;
    warning = fmt::format("rank {} takes {:.0f}% longer than the others for the same work, and they wait for it", rank,
                          100 * excess);
  }
  return warning;
}

std::string describe_host_memory() {
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return fmt::format("{} MiB resident, {} MiB free", pages * getpagesize() >> 20, usable_memory() >> 20);
}

}  // namespace cairn
