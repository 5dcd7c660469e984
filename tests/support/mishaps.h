#pragma once

#include <sys/resource.h>

#include "tests/support/training.h"

namespace cairn::test {

// Things that happen to a run from outside.
class MishapTest : public TrainingTest {
 protected:
  static void sleep(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

  // Gives the images a folder, which can go away as a mounted one does.
  Arguments with_images_in(const std::string& folder, const std::string& split = "train") const {
    fs::create_directories(folder_ / folder);
    for (const auto& entry : fs::directory_iterator(folder_.path())) {
      if (entry.path().extension() == ".png") fs::copy(entry.path(), folder_ / folder);
    }
    return settings({fmt::format("data.{}={{annotations: data.json, images: {}}}", split, folder)});
  }
  void unmount(const std::string& folder) const { fs::rename(folder_ / folder, folder_ / (folder + ".away")); }
  void mount(const std::string& folder) const { fs::rename(folder_ / (folder + ".away"), folder_ / folder); }

  // In its pixels, so that only decoding can tell. No reader sees half of the change.
  void corrupt(const fs::path& image) const {
    std::string bytes = read_file(folder_ / image);
    std::fill_n(bytes.begin() + std::ssize(bytes) / 2, 16, 'x');
    write_file(folder_ / image, bytes);
  }
  void restore(const fs::path& image) const { write_file(folder_ / image, read_file(folder_ / image.filename())); }

  // No file of the workers can grow past this size, as on a full disk.
  static void limit_files(const Process& supervisor, rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    for (const pid_t worker : workers_of(supervisor)) prlimit(worker, RLIMIT_FSIZE, &limit, nullptr);
  }

  void expect_all_saved(const std::string& run) const {
    ASSERT_FALSE(checkpoints(run).empty());
    EXPECT_EQ(std::stoul(checkpoints(run).back().filename()), lines(run + "/metrics.jsonl").size());
  }

  // Trains a copy of a finished run again from its oldest checkpoint.
  void expect_a_resume_to_repeat(const std::string& run) const {
    const std::string copy = run + "-again";
    fs::copy(folder_ / run, folder_ / copy, fs::copy_options::recursive);
    fs::remove(folder_ / copy / "model.safetensors");
    const std::vector<fs::path> files = checkpoints(copy);
    ASSERT_GE(files.size(), 2U);
    std::for_each(files.begin() + 1, files.end(), [](const fs::path& file) { fs::remove(file); });
    cairn({"resume", copy});
    expect_same_result(copy, run);
    EXPECT_EQ(lines(copy + "/validation.jsonl"), lines(run + "/validation.jsonl"));
    fs::remove_all(folder_ / copy);
  }
};

}  // namespace cairn::test
