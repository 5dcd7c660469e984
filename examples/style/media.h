#pragma once

#include <memory>

#include "examples/style/transfer.h"

namespace cairn::style {

// What a style can be transferred in.
struct Medium {
  const char* name;
  const char* result_file;  // in the run's folder
  Settings defaults;
  std::unique_ptr<Task> (*make_task)(const Settings&);
  void (*write)(const fs::path&, const Signal&);
};

// Gatys, Ecker and Bethge, 2016: the features are those of a VGG that was trained on ImageNet.
Medium picture();

// Ulyanov and Lebedev, 2016: the signal is a spectrogram, and its features are those of one wide random convolution.
Medium voice();

}  // namespace cairn::style
