#include "engine/train/profile.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/io/console.h"

namespace cairn {
namespace {

constexpr std::size_t kTracedIterations = 20;

void add_cost(NodeCost& sum, const NodeCost& cost) {
  sum.seconds += cost.seconds;
  sum.flops += cost.flops;
  sum.bytes += cost.bytes;
}

}  // namespace

Profile::Profile(std::vector<NodeLabel> labels) : labels_(std::move(labels)), sums_(labels_.size()) {}

void Profile::add(int iteration, const std::vector<NodeCost>& nodes, double data_seconds) {
  ++iterations_;
  for (const NodeCost& node : nodes) add_cost(sums_[node.label], node);
  recent_.push_back({iteration, data_seconds, nodes});
  if (recent_.size() > kTracedIterations) recent_.pop_front();
}

std::string Profile::table(std::size_t most_nodes, const std::optional<DeviceLimits>& limits) const {
  using Row = std::pair<std::string, NodeCost>;
  NodeCost all;
  std::map<std::string, NodeCost> by_op;
  std::vector<Row> by_node;
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    add_cost(all, sums_[label]);
    add_cost(by_op[labels_[label].op], sums_[label]);
    by_node.emplace_back(fmt::format("{} ({})", labels_[label].name, labels_[label].op), sums_[label]);
  }

  std::string text;
  const auto section = [&](const char* title, std::vector<Row> rows, std::size_t most) {
    std::ranges::stable_sort(rows, std::greater{}, [](const Row& row) { return row.second.seconds; });
    rows.resize(std::min(rows.size(), most));
    text += fmt::format("{:>10} {:>6} {:>8} {:>7} {} {}\n", "ms", "share", "GFLOP/s", "GB/s", limits ? "of limit " : "",
                        title);
    for (const auto& [name, cost] : rows) {
      const double flops = cost.flops / std::max(cost.seconds, 1e-12);
      const double bytes = cost.bytes / std::max(cost.seconds, 1e-12);
      const std::string share = !limits ? ""
                                        : fmt::format("{:7.0f}% ", 100 * std::max(flops / limits->flops_per_second,
                                                                                  bytes / limits->bytes_per_second));
      text += fmt::format("{:10.3f} {:5.1f}% {:8.0f} {:7.1f} {} {}\n", cost.seconds * 1e3 / std::max(iterations_, 1),
                          100 * cost.seconds / std::max(all.seconds, 1e-12), flops / 1e9, bytes / 1e9, share, name);
    }
  };
  by_op["all"] = all;
  section("op", {by_op.begin(), by_op.end()}, most_nodes);
  text += "\n";
  section("node", by_node, most_nodes);
  return text;
}

nlohmann::ordered_json Profile::nodes() const {
  auto nodes = nlohmann::ordered_json::array();
  for (std::size_t label = 0; label < labels_.size(); ++label) {
    nodes.push_back({{"name", labels_[label].name},
                     {"op", labels_[label].op},
                     {"seconds", sums_[label].seconds / iterations_},
                     {"flops", sums_[label].flops / iterations_},
                     {"bytes", sums_[label].bytes / iterations_}});
  }
  return nodes;
}

std::string Profile::trace() const {
  auto events = nlohmann::ordered_json::array();
  double now = 0;
  const auto event = [&](const std::string& name, const std::string& op, double start, double seconds) {
    events.push_back({{"name", name},
                      {"cat", op},
                      {"ph", "X"},
                      {"pid", 0},
                      {"tid", 0},
                      {"ts", start * 1e6},
                      {"dur", seconds * 1e6}});
    return start + seconds;
  };
  for (const Step& step : recent_) {
    const double start = now;
    now = event("data", "data", now, step.data_seconds);
    for (const NodeCost& node : step.nodes)
      now = event(labels_[node.label].name, labels_[node.label].op, now, node.seconds);
    now = event(fmt::format("iteration {}", step.iteration), "iteration", start, now - start + 1e-6);
  }
  return json_line({{"traceEvents", events}});
}

}  // namespace cairn
