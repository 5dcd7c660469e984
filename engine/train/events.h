#pragma once

// A run's TensorBoard events. Each start has a file of its own, so a record that a crash cut short ends only that file.

#include "engine/train/run_folder.h"

namespace cairn {

// Begins a file, which tells TensorBoard to forget what earlier ones hold after this iteration.
void begin_events(const RunFolder& folder, int iteration);

// Adds the numbers in a log's line, other than those of single classes and ranks, to the newest file.
void append_events(const RunFolder& folder, const std::string& log_name, const nlohmann::ordered_json& line);

}  // namespace cairn
