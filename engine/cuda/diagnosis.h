#pragma once

// Whether this build can run on this machine's NVIDIA GPU. A build without CUDA has all of this too.

#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/device.h"

namespace cairn {

// Whether the machine has a GPU, usable or not, that CUDA_VISIBLE_DEVICES does not hide. It does not initialise CUDA.
bool cuda_card_present();

// Whether this choice means a GPU on this machine.
inline bool wants_cuda(DeviceChoice choice) {
  return choice == DeviceChoice::cuda || (choice == DeviceChoice::automatic && cuda_card_present());
}

// The visible GPUs that CUDA can start on, or 0 where the CPU is chosen. A child process asks, so the caller may still
// fork workers.
int count_cards(DeviceChoice choice);

struct CardFacts {
  std::string name;
  std::string bus_id;
  int capability = 0;     // 90 is sm_90
  bool watchdog = false;  // a display limits how long a kernel may run

  bool has_bf16() const { return capability >= 80; }
};

struct LibraryFacts {
  std::string name;
  int built = 0;  // 91900 is 9.19.0
  int loaded = 0;
};

struct CudaFacts {
  // 13000 is CUDA 13.0.
  int runtime = 0;  // 0 in a build without CUDA
  int driver = 0;   // the newest CUDA that it supports; 0 without a driver
  int cudnn_runtime = 0;

  int start_error = 0;  // the cudaError_t from opening the GPU
  std::string start_error_name;
  std::optional<CardFacts> card;
  std::size_t free_bytes = 0;  // of the GPU, once it has started
  std::size_t total_bytes = 0;

  std::string targets;       // as CMake names them: "80-real 90-virtual 120"
  int cudnn_capability = 0;  // the newest that the loaded cuDNN knows
  std::vector<LibraryFacts> libraries;
  std::string cudnn_error;  // why it cannot be loaded; nothing is then known of the libraries
};

// Initialises CUDA, on this one of the visible GPUs.
CudaFacts gather_cuda_facts(int card = 0);

struct Finding {
  enum class Level { fine, warning, error };

  Level level = Level::fine;
  std::string text;
  std::string remedy;  // empty where all is fine
};

// The GPU can be used unless one of these is an error.
std::vector<Finding> diagnose(const CudaFacts& facts);

// Throws an InputError that lists the errors with their remedies. Without any, it prints the warnings.
void require_usable(const CudaFacts& facts);

}  // namespace cairn
