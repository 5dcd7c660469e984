#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/cuda/diagnosis.h"
#include "engine/cuda/health.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "tools/cli/commands.h"

namespace cairn {
namespace {

using Level = Finding::Level;

constexpr std::array kLevelNames{"fine", "warning", "error"};

Finding judge_cpu(int threads) {
  try {
    const auto cpu = open_device({DeviceChoice::cpu, threads});
    return {Level::fine, fmt::format("{}, with {} MiB of memory free", cpu->name(), cpu->free_bytes() >> 20)};
  } catch (const InputError& error) {
    return {Level::error, error.what(), "use another machine"};
  }
}

void judge_cards(int cards, std::vector<Finding>& findings) {
  for (int card = 0; card < std::max(cards, 1); ++card) {
    const CudaFacts facts = gather_cuda_facts(card);
    for (Finding& finding : diagnose(facts)) {
      if (cards > 1) finding.text = fmt::format("GPU {}: {}", card, finding.text);
      findings.push_back(std::move(finding));
    }
    if (card == 1 && !std::ranges::contains(facts.libraries, "NCCL", &LibraryFacts::name)) {
      findings.push_back({Level::warning, "this build has no NCCL, so a run can use only one GPU",
                          "install NCCL and build again, or train with --ranks 1"});
    }
  }
}

}  // namespace

bool doctor_command(const CommonOptions& common) {
  const DeviceChoice choice = parse_config("", "--set", common.settings).device;
  const bool on_gpu = wants_cuda(choice);
  const int cards = count_cards(choice);
  std::vector<Finding> findings{judge_cpu(common.threads)};
  if (on_gpu) judge_cards(cards, findings);
  const std::string health = on_gpu && cuda_card_present() ? card_health() : "";
  const bool fit = !std::ranges::contains(findings, Level::error, &Finding::level);

  if (common.json) {
    auto list = nlohmann::ordered_json::array();
    for (const auto& [level, text, remedy] : findings) {
      list.push_back({{"level", kLevelNames.at(std::to_underlying(level))}, {"text", text}, {"remedy", remedy}});
    }
    fmt::print("{}", json_line({{"fit", fit},
                                {"device", on_gpu ? "cuda" : "cpu"},
                                {"gpus", cards},
                                {"findings", list},
                                {"health", health}}));
    return fit;
  }
  for (const auto& [level, text, remedy] : findings) {
    fmt::print("{:8} {}\n", kLevelNames.at(std::to_underlying(level)), text);
    if (!remedy.empty()) fmt::print("{:8} To mend it: {}\n", "", remedy);
  }
  fmt::print("{}", health);
  if (!fit) {
    fmt::print("Cairn cannot run on {}.\n", on_gpu ? "a GPU here; --set device=cpu uses the CPU" : "this machine");
  } else if (on_gpu) {
    fmt::print("Cairn will use {} GPU{}.\n", cards, cards == 1 ? "" : "s");
  } else {
    fmt::print("{}, so Cairn will use the CPU.\n",
               choice == DeviceChoice::cpu ? "The device is set to cpu" : "No NVIDIA GPU is visible");
  }
  return fit;
}

}  // namespace cairn
