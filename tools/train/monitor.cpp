#include "tools/train/monitor.h"

#include <bit>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/cuda/health.h"
#include "engine/io/console.h"
#include "tools/train/events.h"

namespace cairn {
namespace {

using Json = nlohmann::ordered_json;
using VerdictWords = std::array<int, sizeof(Verdict) / sizeof(int)>;

constexpr std::size_t kRememberedNorms = 5;

std::string clock_time(double seconds) {
  const long whole = std::lround(seconds);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Monitor::Monitor(const Job& job, Collective& collective, Heartbeat& heartbeat, const std::vector<NodeLabel>& labels,
                 RunFolder folder, Scribe& scribe)
    : job_(job),
      collective_(collective),
      heartbeat_(heartbeat),
      folder_(std::move(folder)),
      scribe_(scribe),
      profile_(labels),
      drift_(labels) {}

void Monitor::remember(double grad_norm) {
  norms_.push_back(fmt::format("{:.3g}", grad_norm));
  if (norms_.size() > kRememberedNorms) norms_.pop_front();
  heartbeat_.norms.assign({norms_.begin(), norms_.end()});
}

Agreement Monitor::share(const Reading& reading, const Requests& requests) {
  std::vector<Slowdown> slowdowns;
  if (reading.timing == Timing::nodes && !reading.fault) {
    profile_.add(reading.iteration, reading.nodes, reading.seconds.data);
    slowdowns = drift_.add(reading.nodes, reading.seconds.data, reading.reference);
  }
  double work = 0;
  for (const NodeCost& node : reading.nodes) work += node.flops;
  Json own{{"stop", requests.stop},
           {"checkpoint", requests.checkpoint},
           {"withheld", reading.withheld},
           {"losses", reading.losses},
           {"foreground", reading.foreground},
           {"pixels", reading.pixels},
           {"own", reading.seconds.total - reading.seconds.reduce},
           {"wait", reading.seconds.reduce},
           {"work", work}};
  if (reading.fault)
    own["fault"] = {std::bit_cast<VerdictWords>(*reading.fault), reading.finding, heartbeat_.device.first()};
  if (!reading.damages.empty()) own["damages"] = reading.damages;
  for (const auto& [kind, text] : slowdowns) {
    own["slowdowns"].push_back({kind, fmt::format("{}\n  host    {}{}", text, describe_host_memory(),
                                                  heartbeat_.on_gpu ? "\n  cards   " + card_health() : "")});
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
    const auto verdict = std::bit_cast<Verdict>(rank["fault"][0].get<VerdictWords>());
    if (!agreement.fault || verdict.run.stage < agreement.fault->verdict.run.stage) {
      agreement.fault.emplace(verdict, rank["fault"][1].get<std::string>());
      heartbeat_.device.assign({rank["fault"][2].get<std::string>()});
    }
  }
  if (agreement.fault) return agreement;
  remember(reading.grad_norm);
  log(reading, ranks, agreement);
  warn_of_drift(reading.iteration, ranks);
  return agreement;
}

void Monitor::log(const Reading& reading, const std::vector<Json>& ranks, Agreement& agreement) {
  std::map<std::string, double> losses;
  Index foreground = 0;
  Index pixels = 0;
  for (const Json& rank : ranks) {
    for (const auto& [name, loss] : rank["losses"].items()) losses[name] += loss.get<double>() / job_.seat.ranks;
    foreground += rank["foreground"].get<Index>();
    pixels += rank["pixels"].get<Index>();
  }
  for (const auto& [name, loss] : losses) agreement.loss += loss;
  if (folder_.path.empty()) return;

  const Seconds& seconds = reading.seconds;
  Json line{{"iteration", reading.iteration},
            {"loss", agreement.loss},
            {"losses", losses},
            {"lr", learning_rate(job_.config.solver, reading.iteration)},
            {"grad_norm", reading.grad_norm},
            {"foreground_rois", foreground},
            {"pixels", pixels},
            {"seconds",
             {{"total", seconds.total},
              {"data", seconds.data},
              {"forward", seconds.forward},
              {"backward", seconds.backward},
              {"reduce", seconds.reduce},
              {"update", seconds.update}}}};
  for (const Json& rank : ranks) {
    if (ranks.size() > 1) line["ranks"].push_back({{"own", rank["own"]}, {"wait", rank["wait"]}});
  }
  scribe_.post([this, text = json_line(line)] { append_line(folder_.metrics(), text); });
  scribe_.post([this, line] { append_events(folder_, "train", line); }, Scribe::Need::optional);
  show_progress(line);
}

void Monitor::show_progress(const Json& line) {
  ++unshown_;
  unshown_seconds_ += line["seconds"]["total"].get<double>();
  for (const auto& [name, loss] : line["losses"].items()) {
    // Without "loss_", and with the stages of a cascade as one.
    unshown_losses_[name.substr(5, name.find("_stage") - 5)] += loss.get<double>();
  }
  const int iteration = line["iteration"];
  const int last = *job_.config.solver.iterations;
  if (iteration < last && Clock::now() - shown_ < std::chrono::seconds(on_terminal() ? 1 : 10)) return;

  double loss = 0;
  std::vector<std::string> parts;
  for (const auto& [name, sum] : unshown_losses_) {
    loss += sum / unshown_;
    parts.push_back(fmt::format("{} {:.3f}", name, sum / unshown_));
  }
  const double pace = unshown_seconds_ / unshown_;
  say_in_passing(fmt::format("iteration {}/{}  {:.3g} images/s  {} left  loss {:.3f} ({})", iteration, last,
                             job_.config.solver.batch / pace, clock_time(pace * (last - iteration)), loss,
                             fmt::join(parts, ", ")));
  shown_ = Clock::now();
  unshown_ = 0;
  unshown_seconds_ = 0;
  unshown_losses_.clear();
}

void Monitor::warn_of_drift(int iteration, const std::vector<Json>& ranks) {
  std::vector<StragglerDetector::Effort> efforts(ranks.size());
  std::ranges::transform(ranks, efforts.begin(),
                         [](const Json& rank) { return StragglerDetector::Effort{rank["own"], rank["work"]}; });
  if (folder_.path.empty()) return;
  for (const auto& [rank, told] : std::views::enumerate(ranks)) {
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
