#pragma once

#include "engine/device.h"

namespace cairn {

void convolve(Convolution convolution);

}  // namespace cairn
