#include "engine/cuda/check.h"

#include <algorithm>
#include <array>

#include <cuda_runtime_api.h>

#include "engine/io/error.h"

namespace cairn {
namespace {

std::string explain(cudaError_t error) {
  return fmt::format(
      "{} ({}), which is {}", cudaGetErrorName(error), cudaGetErrorString(error),
      is_sticky(error) ? "sticky: it may come from any earlier work, and this process has lost the GPU" : "not sticky");
}

// Each library has its own instance of the runtime, so its errors never reach our cudaGetLastError. The context is
// shared, and every query of one of its streams returns a sticky error. No stream of ours synchronises with the legacy
// one, so asking that one leaves a capture alone; the relaxed mode allows the question.
cudaError_t context_error() {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  const cudaError_t error = cudaStreamQuery(cudaStreamLegacy);
  cudaThreadExchangeStreamCaptureMode(&mode);
  cudaGetLastError();
  return error;
}

}  // namespace

bool is_sticky(cudaError_t error) {
  // Those that driver_types.h says need a new process, and two after which nothing on the GPU can be trusted: an
  // uncorrectable ECC error (214) and an unknown one (999). They are numbers because older toolkits lack some names.
  constexpr std::array kSticky{214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999};
  return std::ranges::contains(kSticky, static_cast<int>(error));
}

void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // or CUB would report it again as its own
  const std::string message = fmt::format("{} failed with {}", call, explain(error));
  if (is_sticky(error)) throw DeviceLost(message);
  throw DeviceError(message);
}

void fail_in_library(const char* call, const std::string& error) {
  const std::string message = fmt::format("{} failed with {}", call, error);
  if (const cudaError_t cause = context_error(); is_sticky(cause))
    throw DeviceLost(message + ", after " + explain(cause));
  throw DeviceError(message);
}

}  // namespace cairn
