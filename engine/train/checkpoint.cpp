#include "engine/train/checkpoint.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "engine/runtime/weights_file.h"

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

std::string state_name(const std::string& state, const Parameter& parameter) {
  return fmt::format("{}{}/{}", kOptimizerPrefix, state, parameter.name);
}

CheckpointWriter::CheckpointWriter(BackgroundWriter& background, fs::path folder, ParameterLayout layout, int keep)
    : background_(background), folder_(std::move(folder)), layout_(std::move(layout)), keep_(keep) {}

Snapshot& CheckpointWriter::snapshot() {
  background_.wait();
  return snapshot_;
}

void CheckpointWriter::write() {
  background_.post([this] { arrange(); });
  background_.post([this] { save(); });
}

void CheckpointWriter::arrange() {
  tensors_.clear();
  const auto add = [&](const ParameterLayout::Entry& entry, const std::string& name, std::span<float> buffer) {
    const auto values = buffer.subspan(entry.offset, element_count(entry.shape));
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      throw NonFiniteState(snapshot_.iteration, name);
    }
    std::ranges::copy(to_file_order(entry, values), values.begin());
    tensors_.push_back({name, entry.file_shape, values});
  };
  for (const auto& entry : layout_.entries()) {
    add(entry, entry.name, snapshot_.weights);
    if (entry.update == Update::frozen) continue;
    for (auto& [state, buffer] : snapshot_.state) add(entry, state_name(state, entry), buffer);
  }
}

void CheckpointWriter::save() const {
  write_tensors(folder_ / checkpoint_name(snapshot_.iteration), tensors_, snapshot_.metadata);
  const std::vector<CheckpointFile> files = list_checkpoints(folder_);
  for (int index = 0; index < std::ssize(files) - keep_; ++index) fs::remove(files[index].path);
}

}  // namespace cairn
