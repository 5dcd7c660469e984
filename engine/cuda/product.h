#pragma once

#include <cublasLt.h>

#include "engine/cuda/handles.h"
#include "engine/runtime/device.h"

namespace cairn {

using CublasHandle = Owned<cublasLtHandle_t, cublasLtDestroy>;

CublasHandle open_cublas();

// A convolution whose kernel size and stride are 1 as one cuBLASLt call, without its gate. It applies the ReLU only
// after a bias, and may then turn NaN into 0. The command is empty where cuBLASLt has no algorithm.
LibraryCall bind_product(cublasLtHandle_t handle, const Convolution& convolution, const Queue& queue);

}  // namespace cairn
