#include "examples/style/spectrogram.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include <opencv2/core.hpp>
#include <sndfile.hh>

namespace cairn::style {
namespace {

constexpr int kRate = 16000;
constexpr int kWindow = 512;  // samples at that rate
constexpr int kHop = kWindow / 4;
constexpr int kBins = kWindow / 2;
constexpr double kLoudness = 0.25;            // the root of the mean square
constexpr float kLoudestBin = kWindow / 4.F;  // a sine at full scale. One stray value must not drown the rest.
constexpr int kPhaseRounds = 100;

using Spectra = cv::Mat_<std::complex<float>>;  // a row for each frame. A sound is one row.

cv::Mat1f hann(int length) {
  cv::Mat1f window(1, length);
  for (int at = 0; at < length; ++at) window(at) = std::pow(std::sin(std::numbers::pi * at / length), 2);
  return window;
}

// The window lasts as long at any rate, so a bin is the same frequency and nothing needs resampling.
Spectra analyse(const cv::Mat1f& sound, int rate) {
  const double speed = 1.0 * rate / kRate;
  const cv::Mat1f window = hann(cvRound(kWindow * speed)) / speed;
  cv::Mat1f frames(1 + cvFloor((sound.cols - window.cols) / (kHop * speed)), window.cols);
  for (int frame = 0; frame < frames.rows; ++frame) {
    cv::multiply(sound(cv::Rect(cvFloor(frame * kHop * speed), 0, window.cols, 1)), window, frames.row(frame));
  }
  Spectra spectra;
  cv::dft(frames, spectra, cv::DFT_ROWS | cv::DFT_COMPLEX_OUTPUT);
  return spectra;
}

// The inverse at kRate, but for a gain and a fade at each end.
cv::Mat1f synthesise(const Spectra& spectra) {
  cv::Mat1f frames;
  cv::idft(spectra, frames, cv::DFT_ROWS | cv::DFT_REAL_OUTPUT);
  const cv::Mat1f window = hann(kWindow);
  cv::Mat1f sound(1, (frames.rows - 1) * kHop + kWindow, 0.F);
  for (int frame = 0; frame < frames.rows; ++frame)
    sound(cv::Rect(frame * kHop, 0, kWindow, 1)) += frames.row(frame).mul(window);
  return sound;
}

}  // namespace

Signal read_spectrogram(const fs::path& path) {
  SndfileHandle file(path.string());
  if (file.error() != 0) reject("{}: {}", path.string(), file.strError());
  const double seconds = static_cast<double>(file.frames()) / file.samplerate();
  if (seconds < 0.12 || seconds > 600)
    reject("{}: it lasts {:.2f} s, and must last from 0.12 to 600", path.string(), seconds);
  if (file.samplerate() < 1000) reject("{}: {} samples a second hold no voice", path.string(), file.samplerate());
  cv::Mat1f channels(static_cast<int>(file.frames()), file.channels(), 0.F);
  file.readf(channels[0], channels.rows);
  cv::Mat1f sound;
  cv::reduce(channels, sound, 1, cv::REDUCE_AVG);
  const double loudness = cv::norm(sound) / std::sqrt(sound.rows);
  if (!std::isnormal(loudness)) reject("{}: it is silent, or has samples that are not finite", path.string());

  const Spectra spectra = analyse(sound.t() * (kLoudness / loudness), file.samplerate());
  Signal spectrogram{{spectra.rows, kBins}};
  for (int frame = 0; frame < spectra.rows; ++frame) {
    for (int bin = 0; bin < kBins; ++bin)
      spectrogram.values.push_back(2 * bin < spectra.cols ? std::log1p(std::abs(spectra(frame, bin))) : 0);
  }
  return spectrogram;
}

void write_sound(const fs::path& path, const Signal& spectrogram) {
  Spectra spectra(static_cast<int>(spectrogram.shape[0]), kWindow);
  cv::RNG(1).fill(spectra, cv::RNG::NORMAL, 0, 1);
  cv::Mat1f sound;
  for (int round = 0; round < kPhaseRounds; ++round) {
    if (round > 0) spectra = analyse(sound, kRate);
    for (int frame = 0; frame < spectra.rows; ++frame) {
      std::complex<float>* bins = spectra[frame];  // the inverse reads the lower half alone
      for (int bin = 0; bin < kBins; ++bin) {
        const float magnitude = std::clamp(std::expm1(spectrogram.values[frame * kBins + bin]), 0.F, kLoudestBin);
        bins[bin] = std::polar(magnitude, std::arg(bins[bin]));
      }
      bins[kBins] = 0;
    }
    sound = synthesise(spectra);
  }
  cv::normalize(sound, sound, 0.9, 0, cv::NORM_INF);
  SndfileHandle file(path.string(), SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, 1, kRate);
  if (file.writef(sound[0], sound.cols) != sound.cols) reject("{}: {}", path.string(), file.strError());
}

}  // namespace cairn::style
