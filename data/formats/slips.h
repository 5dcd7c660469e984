#pragma once

#include <string>
#include <vector>

#include "data/survey.h"

namespace cairn {

// Likely mistakes in the labels, none of which stops a run. Each line also says what is done about it.
std::vector<std::string> find_slips(const DataOptions& options, const Dataset& train, const Dataset* val);
// The same for images that are on both sides.
std::vector<std::string> describe(const SharedImages& shared, const Dataset& val);

}  // namespace cairn
