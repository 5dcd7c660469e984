#pragma once

// A run keeps the images that it began with, whatever is added to their folders.

#include "data/dataset.h"
#include "engine/train/run_folder.h"

namespace cairn {

void record_images(const RunFolder& folder, const DataOptions& data, const Dataset& train, const Dataset* val);

// The data of a run that has begun. A source that has since been set to other files is read afresh. A run without a
// record is one of 0.2.0, and goes on reading its labels as it did.
DataOptions data_of_run(const RunFolder& folder, DataOptions data);

}  // namespace cairn
