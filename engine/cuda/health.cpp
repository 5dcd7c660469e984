#include "engine/cuda/health.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <sstream>

#include <fmt/core.h>

namespace cairn {
namespace {

// Names come last, because they may hold commas.
constexpr const char* kCardQuery =
    "--query-gpu=pci.bus_id,temperature.gpu,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,"
    "ecc.errors.corrected.volatile.total,ecc.errors.uncorrected.volatile.total,display_active,memory.used,memory.total,"
    "name";
constexpr const char* kProcessQuery = "--query-compute-apps=gpu_bus_id,pid,used_memory,process_name";

// By bit of NVML's mask.
constexpr std::array kThrottleReasons{"idle",          "application clocks", "power cap",       "hardware slowdown",
                                      "sync boost",    "heat (driver)",      "heat (hardware)", "power brake",
                                      "display clocks"};

// nvidia-smi can hang on a GPU that has fallen off the bus. It then outlives SIGKILL too, and keeps its pipe open.
std::string ask_nvidia_smi(const char* query) {
  const std::string command =
      fmt::format("timeout -k 1 10 nvidia-smi {} --format=csv,noheader 2>&1 | timeout 12 cat", query);
  std::string answer;
  if (FILE* pipe = popen(command.c_str(), "re")) {
    for (int letter = 0; (letter = std::fgetc(pipe)) != EOF;) answer += static_cast<char>(letter);
    pclose(pipe);
  }
  return answer;
}

// The N fields of a line that starts with a bus id. What a GPU cannot tell comes in brackets, as in "[N/A]".
template <std::size_t N>
std::optional<std::array<std::string, N>> split_answer(const std::string& line) {
  std::array<std::string, N> fields;
  std::size_t start = 0;
  for (std::size_t i = 0; i < N; ++i) {
    const std::size_t end = i + 1 == N ? line.size() : line.find(", ", start);
    if (end == std::string::npos) return std::nullopt;
    fields[i] = line[start] == '[' || line.compare(start, end - start, "N/A") == 0 ? "unknown"
                                                                                   : line.substr(start, end - start);
    start = end + 2;
  }
  return fields[0].find(' ') == std::string::npos ? std::optional(fields) : std::nullopt;
}

std::string name_throttle_reasons(const std::string& mask) {
  if (!mask.starts_with("0x")) return mask;
  const auto bits = std::strtoull(mask.c_str(), nullptr, 16);
  std::string names;
  for (std::size_t bit = 0; bit < 64; ++bit) {
    if ((bits >> bit & 1U) == 0) continue;
    names += names.empty() ? "" : ", ";
    names += bit < kThrottleReasons.size() ? kThrottleReasons[bit] : fmt::format("reason {}", bit);
  }
  return names.empty() ? "nothing" : names;
}

std::string describe_processes(const std::string& processes, const std::string& bus_id) {
  std::string text;
  std::istringstream lines(processes);
  for (std::string line; std::getline(lines, line);) {
    const auto fields = split_answer<4>(line);
    if (!fields) continue;
    const auto& [card, id, memory, name] = *fields;
    if (card == bus_id) text += fmt::format("  process  {} ({}) holds {}\n", id, name, memory);
  }
  return text;
}

}  // namespace

std::string describe_cards(const std::string& cards, const std::string& processes) {
  std::string text;
  std::istringstream lines(cards);
  for (std::string line; std::getline(lines, line);) {
    const auto fields = split_answer<11>(line);
    if (!fields) {
      if (!line.empty()) text += fmt::format("nvidia-smi: {}\n", line);
      continue;
    }
    const auto& [bus_id, degrees, clock, top_clock, throttle, corrected, uncorrected, display, used, total, name] =
        *fields;
    text += fmt::format("{} at {}\n  heat     {}\n  clock    {} of {}, held back by: {}\n", name, bus_id,
                        degrees == "unknown" ? degrees : degrees + " °C", clock, top_clock,
                        name_throttle_reasons(throttle));
    text += fmt::format("  ECC      {} corrected, {} uncorrected\n", corrected, uncorrected);
    if (display == "Enabled") text += "  display  active, so a watchdog may end long kernels\n";
    text += fmt::format("  memory   {} of {} in use\n{}", used, total, describe_processes(processes, bus_id));
  }
  return text.empty() ? "nvidia-smi gave no answer\n" : text;
}

std::string card_health() { return describe_cards(ask_nvidia_smi(kCardQuery), ask_nvidia_smi(kProcessQuery)); }

}  // namespace cairn
