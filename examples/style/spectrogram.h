#pragma once

// A spectrogram is [frames, 256]: log(1 + magnitude) below 8 kHz, in windows of 32 ms that are 8 ms apart.

#include "examples/style/transfer.h"

namespace cairn::style {

// Of any file that libsndfile reads, at any rate, from 0.12 s to 10 minutes long. Channels are mixed, and every sound
// is brought to the same loudness.
Signal read_spectrogram(const fs::path& path);

// A mono WAV file of 16 bits at 16 kHz. The phases are found as by Griffin and Lim, 1984.
void write_sound(const fs::path& path, const Signal& spectrogram);

}  // namespace cairn::style
