#include "engine/train/monitor.h"

#include <bit>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/cuda/health.h"
#include "engine/io/console.h"
#include "engine/train/events.h"

namespace cairn {
namespace {

using Json = nlohmann::ordered_json;
using FaultWords = std::array<int, sizeof(Fault) / sizeof(int)>;

constexpr std::size_t kRememberedNorms = 5;

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Monitor::Monitor(const Replica& replica, Collective& collective, Heartbeat& heartbeat,
                 const std::vector<NodeLabel>& labels, RunFolder folder, BackgroundWriter& background)
    : replica_(replica),
      collective_(collective),
      heartbeat_(heartbeat),
      folder_(std::move(folder)),
      background_(background),
      profile_(labels),
      drift_(labels) {}

void Monitor::remember(double grad_norm) {
  norms_.push_back(fmt::format("{:.3g}", grad_norm));
  if (norms_.size() > kRememberedNorms) norms_.pop_front();
  heartbeat_.norms.assign({norms_.begin(), norms_.end()});
}

Agreement Monitor::share(const StepMetrics& metrics, const Requests& requests) {
  std::vector<Slowdown> slowdowns;
  if (metrics.timing == Timing::nodes && !metrics.fault) {
    profile_.add(metrics.iteration, metrics.nodes, metrics.seconds.data);
    slowdowns = drift_.add(metrics.nodes, metrics.seconds.data, metrics.reference);
  }
  double work = 0;
  for (const NodeCost& node : metrics.nodes) work += node.flops;
  Json own{{"stop", requests.stop},          {"checkpoint", requests.checkpoint},
           {"withheld", metrics.withheld},   {"losses", metrics.losses},
           {"counters", metrics.counters},   {"own", metrics.seconds.total - metrics.seconds.reduce},
           {"wait", metrics.seconds.reduce}, {"work", work}};
  if (metrics.fault)
    own["fault"] = {std::bit_cast<FaultWords>(*metrics.fault), metrics.finding, heartbeat_.device.first()};
  if (!metrics.damages.empty()) own["damages"] = metrics.damages;
  for (const auto& [kind, text] : slowdowns) {
    own["slowdowns"].push_back({kind, fmt::format("{}\n  host    {}{}", text, describe_host_memory(),
                                                  heartbeat_.on_gpu ? "\n  GPUs    " + card_health() : "")});
  }

  heartbeat_.beat(Activity::waiting);
  std::vector<Json> ranks;
  for (const std::string& text : collective_.all_gather(json_line(own))) ranks.push_back(Json::parse(text));

  Agreement agreement;
  for (const Json& rank : ranks) {
    agreement.requests.stop = std::max(agreement.requests.stop, rank["stop"].get<int>());
    agreement.requests.checkpoint |= rank["checkpoint"].get<bool>();
    agreement.withheld &= rank["withheld"].get<bool>();
    agreement.damages.append_range(rank.value("damages", Damages{}));
    if (!rank.contains("fault")) continue;
    const auto fault = std::bit_cast<Fault>(rank["fault"][0].get<FaultWords>());
    if (!agreement.fault || fault.run.stage < agreement.fault->fault.run.stage) {
      agreement.fault.emplace(fault, rank["fault"][1].get<std::string>());
      heartbeat_.device.assign({rank["fault"][2].get<std::string>()});
    }
  }
  if (agreement.fault) return agreement;
  remember(metrics.grad_norm);
  log(metrics, ranks, agreement);
  warn_of_drift(metrics.iteration, ranks);
  return agreement;
}

void Monitor::log(const StepMetrics& metrics, const std::vector<Json>& ranks, Agreement& agreement) {
  std::map<std::string, double> losses;
  std::map<std::string, Index> counters;
  for (const Json& rank : ranks) {
    for (const auto& [name, loss] : rank["losses"].items())
      losses[name] += loss.get<double>() / replica_.rank.world_size;
    for (const auto& [name, count] : rank["counters"].items()) counters[name] += count.get<Index>();
  }
  for (const auto& [name, loss] : losses) agreement.loss += loss;
  if (folder_.path.empty()) return;

  const Seconds& seconds = metrics.seconds;
  Json line{{"iteration", metrics.iteration},
            {"loss", agreement.loss},
            {"losses", losses},
            {"lr", replica_.spec.optimizer->learning_rate(metrics.iteration)},
            {"grad_norm", metrics.grad_norm}};
  line.update(counters);
  line["seconds"] = {{"total", seconds.total},       {"data", seconds.data},     {"forward", seconds.forward},
                     {"backward", seconds.backward}, {"reduce", seconds.reduce}, {"update", seconds.update}};
  for (const Json& rank : ranks) {
    if (ranks.size() > 1) line["ranks"].push_back({{"own", rank["own"]}, {"wait", rank["wait"]}});
  }
  background_.post([this, text = json_line(line)] { append_line(folder_.metrics(), text); });
  background_.post([this, line] { append_events(folder_, "train", line); }, BackgroundWriter::Need::optional);
  show_progress(line);
}

void Monitor::show_progress(const Json& line) {
  ++unshown_;
  unshown_seconds_ += line["seconds"]["total"].get<double>();
  for (const auto& [name, loss] : line["losses"].items()) {
    unshown_losses_[replica_.task->loss_label(name)] += loss.get<double>();
  }
  const int iteration = line["iteration"];
  const int last = replica_.spec.iterations;
  if (iteration < last && Clock::now() - shown_ < std::chrono::seconds(on_terminal() ? 1 : 10)) return;

  double loss = 0;
  std::vector<std::string> parts;
  for (const auto& [name, sum] : unshown_losses_) {
    loss += sum / unshown_;
    parts.push_back(fmt::format("{} {:.3f}", name, sum / unshown_));
  }
  const double pace = unshown_seconds_ / unshown_;
  say_in_passing(fmt::format("iteration {}/{}  {:.3g} {}/s  {} left  loss {:.3f} ({})", iteration, last,
                             replica_.job.options.batch / pace, replica_.job.wording.items,
                             clock_time(pace * (last - iteration)), loss, fmt::join(parts, ", ")));
  shown_ = Clock::now();
  unshown_ = 0;
  unshown_seconds_ = 0;
  unshown_losses_.clear();
}

void Monitor::warn_of_drift(int iteration, const std::vector<Json>& ranks) {
  if (folder_.path.empty()) return;
  std::vector<StragglerWatch::Effort> efforts;
  for (const auto& [rank, told] : std::views::enumerate(ranks)) {
    efforts.push_back({told["own"], told["work"]});
    for (const Json& slowdown : told.value("slowdowns", Json::array())) {
      const Slowdown::Kind kind = slowdown[0];
      if (kind == Slowdown::Kind::one) stragglers_.excuse(rank);
      if (kind != Slowdown::Kind::one && !named_kinds_.insert(kind).second) continue;
      say(fmt::format("{}: slowdown at iteration {}: {}{}", kind == Slowdown::Kind::machine ? "note" : "warning",
                      iteration, ranks.size() > 1 ? fmt::format("on rank {}, ", rank) : "",
                      slowdown[1].get<std::string>()));
    }
  }
  if (const auto warning = stragglers_.add(efforts)) {
    say(fmt::format("warning: slowdown at iteration {}: {}", iteration, *warning));
  }
}

void Monitor::write_profile() const {
  write_file(folder_.path / "profile.txt", profile_.table(Store::kMostNodes));
  write_file(folder_.path / "trace.json", profile_.trace());
  say(fmt::format("{}All nodes are in {}. Perfetto opens {}.", profile_.table(15),
                  (folder_.path / "profile.txt").string(), (folder_.path / "trace.json").string()));
}

}  // namespace cairn
