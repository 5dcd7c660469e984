#include "tools/train/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "tools/detection/model_file.h"

namespace cairn {
namespace {

std::string checkpoint_name(int iteration) { return fmt::format("{:010}.safetensors", iteration); }

}  // namespace

std::vector<CheckpointFile> list_checkpoints(const fs::path& folder) {
  std::vector<CheckpointFile> files;
  if (!fs::exists(folder)) return files;
  for (const fs::path& path : fs::directory_iterator(folder)) {  // NOLINT(performance-implicit-conversion-in-loop)
    const std::string name = path.filename().string();
    int iteration = 0;
    std::from_chars(name.data(), name.data() + name.size(), iteration);
    if (name == checkpoint_name(iteration)) files.push_back({iteration, path});
  }
  std::ranges::sort(files, {}, &CheckpointFile::iteration);
  return files;
}

std::string momentum_name(const Parameter& parameter) {
  return fmt::format("{}momentum/{}", kOptimizerPrefix, parameter.name);
}

std::string second_moment_name(const Parameter& parameter) {
  return fmt::format("{}second_moment/{}", kOptimizerPrefix, parameter.name);
}

CheckpointWriter::CheckpointWriter(Scribe& scribe, fs::path folder, ParameterLayout layout, int keep)
    : scribe_(scribe), folder_(std::move(folder)), layout_(std::move(layout)), keep_(keep) {}

Snapshot& CheckpointWriter::snapshot() {
  scribe_.wait();
  snapshot_.weights.resize(layout_.size());
  snapshot_.momentum.resize(layout_.trained_size());
  return snapshot_;
}

void CheckpointWriter::write() {
  scribe_.post([this] { arrange(); });
  scribe_.post([this] { save(); });
}

void CheckpointWriter::arrange() {
  tensors_.clear();
  const auto add = [&](const ParameterLayout::Entry& entry, const std::string& name, std::span<float> buffer) {
    const auto values = buffer.subspan(entry.offset, element_count(entry.shape));
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      throw UnsoundState(snapshot_.iteration, name);
    }
    std::ranges::copy(to_file_order(entry, values), values.begin());
    tensors_.push_back({name, entry.file_shape, values});
  };
  for (const auto& entry : layout_.entries()) {
    add(entry, entry.name, snapshot_.weights);
    if (entry.update == Update::frozen) continue;
    add(entry, momentum_name(entry), snapshot_.momentum);
    if (!snapshot_.second_moment.empty()) add(entry, second_moment_name(entry), snapshot_.second_moment);
  }
}

void CheckpointWriter::save() const {
  write_tensors(folder_ / checkpoint_name(snapshot_.iteration), tensors_, snapshot_.metadata);
  const std::vector<CheckpointFile> files = list_checkpoints(folder_);
  for (int index = 0; index < std::ssize(files) - keep_; ++index) fs::remove(files[index].path);
}

}  // namespace cairn
