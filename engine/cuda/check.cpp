#include "engine/cuda/check.h"

#include <algorithm>
#include <array>

#include <cuda_runtime_api.h>

#include "engine/error.h"

namespace cairn {
namespace {

std::string explain(cudaError_t error) {
  return fmt::format(
      "{} ({}), which is {}", cudaGetErrorName(error), cudaGetErrorString(error),
      is_sticky(error) ? "sticky: it may come from any earlier work, and this process has lost the GPU" : "not sticky");
}

}  // namespace

bool is_sticky(cudaError_t error) {
  // Those that driver_types.h says need a new process, and two after which nothing on the card can be trusted: an
  // uncorrectable ECC error (214) and an unknown one (999). They are numbers because older toolkits lack some names.
  constexpr std::array kSticky{214, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999};
  return std::ranges::count(kSticky, static_cast<int>(error)) != 0;
}

void check_cuda(cudaError_t error, const char* call) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // or CUB would report it again as its own
  throw DeviceError(fmt::format("{} failed with {}", call, explain(error)));
}

void fail_in_library(const char* call, const std::string& error) {
  // Unlike a wait for the device, this is allowed during a capture.
  const cudaError_t cause = cudaGetLastError();
  throw DeviceError(
      fmt::format("{} failed with {}{}", call, error, is_sticky(cause) ? ", after " + explain(cause) : std::string()));
}

}  // namespace cairn
