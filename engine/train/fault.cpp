#include "engine/train/fault.h"

#include <algorithm>
#include <bit>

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

// By FaultKind.
constexpr KindNames kKindNames[] = {{"nan", "non-finite value"},
                                    {"bounds", "value out of bounds"},
                                    {"library", "library error"},
                                    {"crash", "crash"},
                                    {"hang", "hang"},
                                    {"link", "lost link between ranks"},
                                    {"mismatch", "weights differ between ranks"},
                                    {"storage", "data out of reach"},
                                    {"images", "too many damaged files"}};

FaultReport fault_at(const Heartbeat& heartbeat, const Fault& noticed, const char* outside) {
  FaultReport fault{noticed.kind, noticed.rank, noticed.run, noticed.doubted, {.name = outside}};
  const auto table = heartbeat.nodes.at(static_cast<std::size_t>(noticed.run.stage) % kStages).list();
  if (const std::size_t first = 4 * noticed.node; noticed.node >= 0 && first + 3 < table.size()) {
    fault.node = {table[first], table[first + 1], table[first + 2], heartbeat.inputs.list(), table[first + 3]};
  }
  // A GPU may be behind its host, whose items are then later ones.
  const RunName& shown = heartbeat.items_run;
  if (shown.iteration == noticed.run.iteration &&
      (shown.item == noticed.run.item || noticed.run.stage == Stage::update)) {
    fault.items = heartbeat.items.list();
  }
  fault.norms = heartbeat.norms.list();
  fault.base_learning_rate = heartbeat.base_learning_rate;
  fault.device = heartbeat.device.first();
  if (heartbeat.on_gpu) fault.health = card_health();
  return fault;
}

bool was_diverging(const FaultReport& fault) {
  const auto by_value = [](const std::string& norm) { return std::stod(norm); };
  return !fault.norms.empty() &&
         by_value(fault.norms.back()) > std::min(1e4, 5 * by_value(std::ranges::min(fault.norms, {}, by_value)));
}

std::string recurrence(const FaultReport& fault) {
  if (!fault.recurred) return "It was not replayed.";
  if (!*fault.recurred) return "It did not recur when replayed, so it is transient: hardware, a driver or a race.";
  if (!fault.recurred_elsewhere) return "It fails again when replayed.";
  return *fault.recurred_elsewhere ? "It fails again when replayed, also on another GPU, so the GPU is not at fault."
                                   : "It fails again when replayed, but not on another GPU: the GPU is at fault.";
}

std::string remedy(const FaultReport& fault, const Wording& wording) {
  const std::string resume = "\n  " + wording.resume;
  const auto or_replay = [&](std::string_view why) {
    return wording.replay.empty() ? ""
                                  : fmt::format(" {}\n  {} {}", why, wording.replay, std::max(fault.run.iteration, 1));
  };
  if (!fault.ends_run) return "Training goes on, and its result will be that of an undisturbed run.";
  if (fault.stuck) {
    return "A worker is stuck in a driver, where it holds its device and this run: see dmesg, and reset the GPU or "
           "restart the machine." +
           resume;
  }
  if (fault.kind == FaultKind::storage) return "The run is saved. Once these files can be read again:" + resume;
  if (fault.kind == FaultKind::damage) return "The run is saved. Restore them from a good copy, and then:" + resume;
  if (fault.kind == FaultKind::link)
    return "Check the other ranks and the network between them. The same command continues the run.";
  if (fault.finding.starts_with("SIGKILL")) {
    return "Linux sends that when memory runs out: see dmesg, and free memory or raise solver.accumulate." + resume;
  }
  if (!fault.recurred) return "The same command continues the run." + or_replay("To run the step again, node by node:");
  if (!*fault.recurred) return "That is more such faults than watchdog.restarts allows: check the machine." + resume;
  if (fault.recurred_elsewhere == false) return "Leave that GPU out with CUDA_VISIBLE_DEVICES." + resume;
  if (fault.node.name == "data") return "Check these files and the storage that holds them." + resume;
  if (fault.kind == FaultKind::hang) {
    return "If it is only slow, give it more time:" + resume + " --set watchdog.seconds=3600";
  }
  if (fault.kind == FaultKind::non_finite) {
    return fmt::format(
        "{}{} --set solver.lr={:.3g}",
        was_diverging(fault)
            ? "The gradient norm was growing: lower solver.lr. If the weights have grown with it, "
              "delete the newest checkpoint first."
            : fmt::format("Check these {}, their labels and the initial weights, or lower solver.lr.", wording.items),
        resume, fault.base_learning_rate / 10);
  }
  return "This looks like a defect in Cairn or a library: please report it." + or_replay("Include what this prints:");
}

std::string advice(const FaultReport& fault, const Wording& wording) {
  const bool withheld = fault.ends_run && !fault.run.is_validation() && fault.run.iteration > 0;
  const std::string replayed = fault.is_of_data() ? "" : recurrence(fault) + "\n";
  return (withheld ? "The step was not applied. " : "") + replayed + remedy(fault, wording);
}

}  // namespace

FaultReport fault_in_flight(const Heartbeat& heartbeat, int rank, FaultKind kind, std::string finding) {
  constexpr const char* kOutside[] = {"start-up", "data", "step", "reduce", "score", "checkpoint"};
  Fault noticed{
      kind, rank,
      heartbeat.items_run.iteration == heartbeat.iteration ? heartbeat.items_run : RunName{heartbeat.iteration}};
  // While the device is inside a program, its place counts and not the host's.
  const auto run = std::bit_cast<RunName>(heartbeat.position.run);
  if (heartbeat.position.node < heartbeat.node_counts.at(static_cast<std::size_t>(run.stage) % kStages) &&
      run.iteration != 0) {
    noticed.run = run;
    noticed.node = heartbeat.position.node;
  }
  FaultReport fault = fault_at(heartbeat, noticed, kOutside[static_cast<int>(heartbeat.activity.load())]);
  fault.finding = std::move(finding);
  return fault;
}

FaultReport noticed_fault(const Heartbeat& heartbeat) {
  FaultReport fault = fault_at(heartbeat, heartbeat.fault, "checkpoint");
  if (fault.is_of_data()) fault.node.name = "data";
  fault.finding = heartbeat.finding.first();
  return fault;
}

std::string fault_text(const FaultReport& fault, const Wording& wording) {
  std::string text = fmt::format("{}: {} at iteration {}{} (rank {}{}{})\n", fault.ends_run ? "error" : "warning",
                                 kKindNames[static_cast<int>(fault.kind)].title, fault.run.iteration,
                                 fault.run.is_validation() ? ", in validation" : "", fault.rank,
                                 fault.device.empty() ? "" : ", ", fault.device);
  const auto row = [&](const char* label, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:7} {}\n", label, value);
  };
  const NodeReport& node = fault.node;
  row("node", node.op.empty() ? node.name : fmt::format("{} ({}), built at {}", node.name, node.op, node.source));
  row("with", node.attributes);
  row("inputs", fmt::to_string(fmt::join(node.inputs, "; ")));
  row("found", fault.finding);
  row(wording.items.c_str(), fmt::to_string(fmt::join(fault.items, ", ")));
  row("before", fault.norms.empty() ? "" : fmt::format("gradient norm {}", fmt::join(fault.norms, ", ")));
  row("GPUs", fault.health);
  return text + advice(fault, wording);
}

std::string fault_json(const FaultReport& fault, const Wording& wording) {
  using Json = nlohmann::ordered_json;
  return json_line({{"kind", kKindNames[static_cast<int>(fault.kind)].key},
                    {"iteration", fault.run.iteration},
                    {"rank", fault.rank},
                    {"node", fault.node.name},
                    {"op", fault.node.op},
                    {"attributes", fault.node.attributes},
                    {"source", fault.node.source},
                    {"inputs", fault.node.inputs},
                    {"images", fault.items},
                    {"recurred", fault.recurred ? Json(*fault.recurred) : Json()},
                    {"advice", advice(fault, wording)},
                    {"found", fault.finding},
                    {"validation", fault.run.is_validation()},
                    {"device", fault.device},
                    {"cards", fault.health}});
}

}  // namespace cairn
