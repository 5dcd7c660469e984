#include "engine/runtime/weights_file.h"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "engine/io/error.h"

namespace cairn {
namespace {

constexpr std::size_t kListedProblems = 12;

bool all_finite(const std::vector<float>& values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

// Empty where the tensor fits.
std::string misfit(const TensorFile& file, const Assignment& assignment) {
  const auto found = file.entries().find(assignment.tensor);
  if (found == file.entries().end()) return "is missing";
  Shape needed = assignment.parameter->file_shape;
  if (!assignment.rows.empty()) needed[assignment.axis] = assignment.tensor_rows;
  if (found->second.shape != needed) {
    return fmt::format("is [{}], and the model needs [{}]", fmt::join(found->second.shape, ", "),
                       fmt::join(needed, ", "));
  }
  return all_finite(file.floats(assignment.tensor)) ? "" : "holds a value that is not finite";
}

std::vector<float> values_for(const Weights& weights, const TensorFile& file, const Assignment& assignment) {
  std::vector<float> given = file.floats(assignment.tensor);
  if (assignment.rows.empty()) return given;
  std::vector<float> values = weights.get(*assignment.parameter);
  const Shape& shape = assignment.parameter->file_shape;
  const Index rows = shape[assignment.axis];
  const Index width = element_count({shape.begin() + assignment.axis + 1, shape.end()});
  for (Index at = 0; at < std::ssize(values) / width; ++at) {
    const int row = assignment.rows[at % rows];
    if (row >= 0) std::copy_n(&given[(at / rows * assignment.tensor_rows + row) * width], width, &values[at * width]);
  }
  return values;
}

}  // namespace

void save_weights(const fs::path& path, const Weights& weights, const Metadata& metadata) {
  std::vector<std::vector<float>> values;
  std::vector<TensorView> tensors;
  for (const Parameter& parameter : weights.layout().entries()) {
    tensors.push_back({parameter.name, parameter.file_shape, values.emplace_back(weights.get(parameter))});
    if (!all_finite(values.back())) {
      throw std::runtime_error(fmt::format("{} is not saved, as {} is not finite", path.string(), parameter.name));
    }
  }
  write_tensors(path, std::move(tensors), metadata);
}

void load_tensors(Weights& weights, const TensorFile& file, const std::vector<Assignment>& assignments,
                  const std::function<bool(const std::string&)>& spare) {
  std::vector<std::string> problems;
  std::set<std::string> assigned;
  for (const Assignment& assignment : assignments) {
    assigned.insert(assignment.tensor);
    const std::string cause = misfit(file, assignment);
    if (!cause.empty()) problems.push_back(assignment.tensor + " " + cause);
  }
  for (const auto& [name, entry] : file.entries()) {
    if (!assigned.contains(name) && !spare(name)) problems.push_back(name + " is not part of the model");
  }
  if (problems.size() > kListedProblems) {
    // Both ends are kept, to show what is missing beside what is unexpected.
    const auto half = kListedProblems / 2;
    const std::string gap = fmt::format("... {} more ...", problems.size() - kListedProblems);
    problems.insert(problems.erase(problems.begin() + half, problems.end() - half), gap);
  }
  if (!problems.empty()) {
    reject("{}: the weights do not fit the model, so none were loaded:\n  {}", file.path().string(),
           fmt::join(problems, "\n  "));
  }
  for (const Assignment& assignment : assignments)
    weights.set(*assignment.parameter, values_for(weights, file, assignment));
}

void load_weights(Weights& weights, const TensorFile& file) {
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) assignments.push_back({&parameter, parameter.name});
  load_tensors(weights, file, assignments, [](const std::string& name) { return name.starts_with(kOptimizerPrefix); });
}

}  // namespace cairn
