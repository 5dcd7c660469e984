#pragma once

// A checkpoint's fingerprint says that the training data has changed. A hash of each image's annotations says where.

#include "tools/train/job.h"
#include "tools/train/run_folder.h"

namespace cairn {

void record_data(const RunFolder& folder, const Dataset& train);

// Indented lines that name the annotation files, and the images in them that are not as they were recorded.
std::string describe_data_changes(const RunFolder& folder, const Job& job);

}  // namespace cairn
