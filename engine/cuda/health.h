#pragma once

#include <string>

namespace cairn {

// For fault reports: every GPU's state and the processes that hold its memory, or why nvidia-smi gave neither. It does
// not initialise CUDA, and a build without CUDA has it too.
std::string card_health();

// The same from nvidia-smi's answers to the two queries in health.cpp. Lines that are no answer are passed on.
std::string describe_cards(const std::string& cards, const std::string& processes);

}  // namespace cairn
