#pragma once

#include <cublasLt.h>

#include "engine/cuda/handles.h"
#include "engine/device.h"

namespace cairn {

using CublasHandle = Owned<cublasLtHandle_t, cublasLtDestroy>;

CublasHandle open_cublas();

// A convolution whose window and stride are 1 as one cuBLASLt call, with its bias and addend but without its ReLU,
// which is not documented to pass NaN on, or its gate. The task is empty where cuBLASLt has no algorithm.
Task bind_product(cublasLtHandle_t handle, const Convolution& convolution, const Queue& queue);

}  // namespace cairn
