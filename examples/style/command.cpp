#include "examples/style/command.h"

#include <map>
#include <ranges>

#include <CLI/CLI.hpp>
#include <fmt/ranges.h>

#include "engine/io/console.h"
#include "engine/train/job.h"
#include "examples/style/media.h"

namespace cairn::style {
namespace {

// Each is KEY=VALUE. The trainer's advice names some of these keys.
void apply_settings(const std::vector<std::string>& pairs, const Medium& medium, Settings& settings,
                    TrainerOptions& trainer) {
  CLI::App keys;
  const auto key = [&](const std::string& name, auto& value, const CLI::Validator& check) {
    keys.add_option("--" + name, value)->transform(check)->take_last();
  };
  const std::map<std::string, DeviceChoice> devices{
      {"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"cuda", DeviceChoice::cuda}};
  key("device", trainer.device, CLI::CheckedTransformer(devices));
  key("checkpoint.every", trainer.checkpoint.every, CLI::Range(1, 1'000'000));
  key("watchdog.seconds", trainer.watchdog.seconds, CLI::Range(1.0, 1e6));
  key("watchdog.restarts", trainer.watchdog.restarts, CLI::Range(0, 1000));
  key("solver.iterations", settings.iterations, CLI::Range(1, 1'000'000));
  key("solver.lr", settings.lr, CLI::Range(0.0, 10.0));
  key("loss.style", settings.style_weight, CLI::Range(0.0, 1e6));
  if (std::string_view(medium.name) == "picture") {
    key("loss.variation", settings.variation_weight, CLI::Range(0.0, 1e6));
    key("picture.weights", settings.weights, {});
    key("picture.blocks", settings.blocks, CLI::Range(2, 5));
    key("picture.side", settings.side, CLI::Range(16, 4096));
  } else {
    key("voice.filters", settings.filters, CLI::Range(1, 16384));
  }
  for (const std::string& pair : pairs) {
    try {
      keys.parse(std::vector{"--" + pair});
    } catch (const CLI::ExtrasError&) {
      reject("--set {}: a {} has no such key", pair, medium.name);
    }
  }
}

int transfer(const std::vector<std::string>& words, decltype(&open_device) open) {
  std::string name;
  fs::path content;
  fs::path style;
  std::vector<std::string> pairs;
  Job job{.wording = {.items = "pairs",
                      .resume = fmt::to_string(fmt::join(words | std::views::transform(shell_word), " ")),
                      .sizes = "picture.side, voice.filters or the length of the sounds"},
          .open = open};
  RunOptions options{.ranks = 1};

  CLI::App app("Gives a picture or a voice the style of another. The same command again continues its run.");
  app.add_option("medium", name)->required()->check(CLI::IsMember({"picture", "voice"}));
  app.add_option("content", content)->required();
  app.add_option("style", style)->required();
  app.add_option("--out", job.folder.path, "The run's folder, which gets the result")->required();
  app.add_option("--set", pairs, "KEY=VALUE: see README.md")->allow_extra_args(false);
  app.add_option("--threads", options.threads)->check(CLI::Range(1, 4096));
  app.add_option("--inject", options.injections, "Plant a fault: KIND:NODE@ITERATION[,once]")->allow_extra_args(false);
  app.add_flag("--profile", options.profile, "Time each node");
  try {
    app.parse(std::vector<std::string>{words.rbegin(), words.rend() - 1});
  } catch (const CLI::CallForHelp& help) {
    return app.exit(help);
  }

  const Medium medium = name == "picture" ? picture() : voice();
  Settings settings = medium.defaults;
  settings.content = content;
  settings.style = style;
  apply_settings(pairs, medium, settings, job.options);
  job.make_task = [=](const TaskContext&) { return medium.make_task(settings); };
  job.purpose = job.folder.has_begun() ? Purpose::resume : Purpose::train;
  const fs::path result = job.folder.path / medium.result_file;
  if (fs::exists(result) && !job.folder.holds_run())
    reject("{} is not a run's result: choose another --out", result.string());
  if (const int status = run_job(job, options); status != 0) return status;
  medium.write(result, read_result(job.folder));
  say("The result is " + result.string());
  return 0;
}

}  // namespace

int run_command(const std::vector<std::string>& words, decltype(&open_device) open) {
  try {
    return transfer(words, open);
  } catch (const std::exception& error) {
    say(fmt::format("error: {}", error.what()));
    return kBadInputStatus;
  }
}

}  // namespace cairn::style
