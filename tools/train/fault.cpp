#include "tools/train/fault.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/cuda/health.h"
#include "engine/io/console.h"

namespace cairn {
namespace {

struct KindNames {
  const char* key;
  const char* title;
};

KindNames names_of(FaultKind kind) {
  constexpr KindNames kNames[] = {{"nan", "non-finite value"},
                                  {"bounds", "bad index or box"},
                                  {"library", "library error"},
                                  {"crash", "crash"},
                                  {"hang", "hang"},
                                  {"link", "lost link between ranks"},
                                  {"mismatch", "weights differ between ranks"},
                                  {"storage", "images out of reach"},
                                  {"images", "too many damaged images"}};
  return kNames[static_cast<int>(kind)];
}

Fault fault_at(const Heartbeat& heartbeat, const Verdict& verdict, const char* outside) {
  Fault fault{verdict.kind, verdict.rank, verdict.run, verdict.doubted, {.name = outside}};
  const auto table = heartbeat.nodes.at(static_cast<std::size_t>(verdict.run.stage) % kStages).list();
  if (const std::size_t first = 3 * verdict.node; verdict.node >= 0 && first + 2 < table.size()) {
    fault.node = {table[first], table[first + 1], table[first + 2], heartbeat.inputs.list()};
  }
  // A GPU may be behind its host, whose images are then later ones.
  const RunName& shown = heartbeat.images_run;
  if (shown.iteration == verdict.run.iteration &&
      (shown.item == verdict.run.item || verdict.run.stage == Stage::update)) {
    fault.images = heartbeat.images.list();
  }
  fault.norms = heartbeat.norms.list();
  fault.device = heartbeat.device.first();
  if (heartbeat.on_gpu) fault.health = card_health();
  return fault;
}

bool was_diverging(const Fault& fault) {
  const auto by_value = [](const std::string& norm) { return std::stod(norm); };
  return !fault.norms.empty() &&
         by_value(fault.norms.back()) > std::min(1e4, 5 * by_value(std::ranges::min(fault.norms, {}, by_value)));
}

std::string recurrence(const Fault& fault) {
  if (!fault.recurred) return "It was not replayed.";
  if (!*fault.recurred) return "It did not recur when replayed, so it is transient: hardware, a driver or a race.";
  if (!fault.recurred_elsewhere) return "It fails again when replayed.";
  return *fault.recurred_elsewhere ? "It fails again when replayed, also on another GPU, so the card is not at fault."
                                   : "It fails again when replayed, but not on another GPU: the card is at fault.";
}

std::string remedy(const Fault& fault, const std::string& run, double lr) {
  const std::string resume = "\n  cairn resume " + run;
  const std::string replay = fmt::format("\n  cairn replay {} --iteration {}", run, std::max(fault.run.iteration, 1));
  if (!fault.ends_run) return "Training goes on, and its result will be that of an undisturbed run.";
  if (fault.stuck) {
    return "A worker is stuck in a driver, where it holds its device and this run: see dmesg, and reset the card or "
           "restart the machine." +
           resume;
  }
  if (fault.kind == FaultKind::storage) return "The run is saved. Once these images can be read again:" + resume;
  if (fault.kind == FaultKind::images) return "The run is saved. Restore them from a good copy, and then:" + resume;
  if (fault.kind == FaultKind::link)
    return "Check the other ranks and the network between them. The same command continues the run.";
  if (fault.finding.starts_with("SIGKILL")) {
    return "Linux sends that when memory runs out: see dmesg, and free memory or raise solver.accumulate." + resume;
  }
  if (!fault.recurred) return "The same command continues the run. To run the step again, node by node:" + replay;
  if (!*fault.recurred) return "That is more such faults than watchdog.restarts allows: check the machine." + resume;
  if (fault.recurred_elsewhere == false) return "Leave that card out with CUDA_VISIBLE_DEVICES." + resume;
  if (fault.node.name == "data") return "Check these images and the storage that holds them." + resume;
  if (fault.kind == FaultKind::hang) {
    return "If it is only slow, give it more time:" + resume + " --set watchdog.seconds=3600";
  }
  if (fault.kind == FaultKind::non_finite) {
    return fmt::format("{}{} --set solver.lr={:.3g}",
                       was_diverging(fault)
                           ? "The gradient norm was growing: lower solver.lr. If the weights have grown with it, "
                             "delete the newest checkpoint first."
                           : "Check these images' annotations and the first weights, or lower solver.lr.",
                       resume, lr / 10);
  }
  return "This looks like a defect in Cairn or a library. Please report it, with what this prints:" + replay;
}

std::string advice(const Fault& fault, const fs::path& folder, double lr) {
  const bool withheld = fault.ends_run && !fault.run.is_validation() && fault.run.iteration > 0;
  const std::string replayed = fault.is_of_data() ? "" : recurrence(fault) + "\n";
  return (withheld ? "The step was not applied. " : "") + replayed + remedy(fault, shell_path(folder), lr);
}

}  // namespace

Fault fault_in_flight(const Heartbeat& heartbeat, int rank, FaultKind kind, std::string finding) {
  constexpr const char* kOutside[] = {"start-up", "data", "step", "reduce", "score", "checkpoint"};
  Verdict verdict{
      kind, rank,
      heartbeat.images_run.iteration == heartbeat.iteration ? heartbeat.images_run : RunName{heartbeat.iteration}};
  // While the device is inside a program, its place counts and not the host's.
  const auto run = std::bit_cast<RunName>(heartbeat.position.run);
  if (heartbeat.position.node < heartbeat.node_counts.at(static_cast<std::size_t>(run.stage) % kStages) &&
      run.iteration != 0) {
    verdict.run = run;
    verdict.node = heartbeat.position.node;
  }
  Fault fault = fault_at(heartbeat, verdict, kOutside[static_cast<int>(heartbeat.activity.load())]);
  fault.finding = std::move(finding);
  return fault;
}

Fault fault_of_verdict(const Heartbeat& heartbeat) {
  Fault fault = fault_at(heartbeat, heartbeat.verdict, "checkpoint");
  if (fault.is_of_data()) fault.node.name = "data";
  fault.finding = heartbeat.finding.first();
  return fault;
}

std::string fault_text(const Fault& fault, const fs::path& folder, double lr) {
  std::string text =
      fmt::format("{}: {} at iteration {}{} (rank {}{}{})\n", fault.ends_run ? "error" : "warning",
                  names_of(fault.kind).title, fault.run.iteration, fault.run.is_validation() ? ", in validation" : "",
                  fault.rank, fault.device.empty() ? "" : ", ", fault.device);
  const auto row = [&](const char* label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:7} {}\n", label, value);
  };
  const NodeReport& node = fault.node;
  row("node", node.op.empty() ? node.name : fmt::format("{} ({}), built at {}", node.name, node.op, node.source));
  row("inputs", fmt::to_string(fmt::join(node.inputs, "; ")));
  row("found", fault.finding);
  row("images", fmt::to_string(fmt::join(fault.images, ", ")));
  row("before", fault.norms.empty() ? "" : fmt::format("gradient norm {}", fmt::join(fault.norms, ", ")));
  row("cards", fault.health);
  return text + advice(fault, folder, lr);
}

std::string fault_json(const Fault& fault, const fs::path& folder, double lr) {
  using Json = nlohmann::ordered_json;
  return json_line({{"kind", names_of(fault.kind).key},
                    {"iteration", fault.run.iteration},
                    {"rank", fault.rank},
                    {"node", fault.node.name},
                    {"op", fault.node.op},
                    {"source", fault.node.source},
                    {"inputs", fault.node.inputs},
                    {"images", fault.images},
                    {"recurred", fault.recurred ? Json(*fault.recurred) : Json()},
                    {"advice", advice(fault, folder, lr)},
                    {"found", fault.finding},
                    {"validation", fault.run.is_validation()},
                    {"device", fault.device},
                    {"cards", fault.health}});
}

}  // namespace cairn
