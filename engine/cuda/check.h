#pragma once

#include <string>

#include <driver_types.h>

namespace cairn {

// Whether the process can do no more CUDA work after this error.
bool is_sticky(cudaError_t error);

// Throws a DeviceError that names the call and the error. It is a DeviceLost where the error is sticky.
void check_cuda(cudaError_t error, const char* call);

// The same for a library's failure, which may only be the echo of a sticky error from earlier work on this thread's
// GPU. It may be called during a capture.
[[noreturn]] void fail_in_library(const char* call, const std::string& error);

}  // namespace cairn

#define CAIRN_CUDA_CALL(function, ...) ::cairn::check_cuda(function(__VA_ARGS__), #function)
