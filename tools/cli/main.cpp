#include <cstdio>
#include <system_error>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "engine/cpu/device.h"
#include "engine/io/console.h"
#include "engine/io/text.h"
#include "tools/cli/commands.h"
#include "tools/report/report.h"

namespace cairn {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", CAIRN_VERSION);
    add_training_commands();
    add_model_commands();
    add_data_commands();
    add_machine_commands();
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') require_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kBadInputStatus;
    }
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && status_ == 0)
      reject("cannot write to standard output");
    return status_;
  }

 private:
  void require_command(std::string_view word) const {
    const auto distance = [&](const CLI::App* command) { return edit_distance(word, command->get_name()); };
    const CLI::App* nearest = std::ranges::min(app_.get_subcommands({}), {}, distance);
    if (distance(nearest) == 0) return;
    reject("there is no command {}. {}", word,
           distance(nearest) <= 2 ? fmt::format("Did you mean `cairn {}`?", nearest->get_name())
                                  : "`cairn --help` lists them.");
  }

  CLI::App& add_command(const char* name, const char* description, std::function<void()> action) {
    CLI::App& command = *app_.add_subcommand(name, description)->callback([this, action = std::move(action)] {
      use_threads(common_.threads);
      action();
    });
    add_repeatable(command, "--set", common_.settings, "A config key and its YAML value")->type_name("KEY=VALUE");
    command.add_flag("--json", common_.json, "Print the result as one JSON value");
    command.add_option("--threads", common_.threads, "CPU threads; by default, every core")->check(CLI::Range(1, 4096));
    return command;
  }

  // Each use takes one value, as it is.
  static CLI::Option* add_repeatable(CLI::App& command, const char* name, std::vector<std::string>& values,
                                     const char* description) {
    return command.add_option(name, values, description)->allow_extra_args(false);
  }

  static CLI::Option* add_path(CLI::App& command, const char* name, fs::path& path, const char* description) {
    const auto assign = [&path](const std::string& text) { path = text; };
    const auto named = [](const std::string& text) { return std::string(text.empty() ? "the path is empty" : ""); };
    return command.add_option_function<std::string>(name, assign, description)->check(named)->type_name("PATH");
  }

  static void add_ranks(CLI::App& command, int& ranks) {
    command.add_option("--ranks", ranks, "Processes on this host; by default, one for each GPU")
        ->check(CLI::Range(1, 256));
  }

  RunOptions run_options() {
    std::tie(start_.threads, start_.json) = std::pair(common_.threads, common_.json);
    return start_;
  }

  void add_training_commands() {
    CLI::App& start = add_command("train", "Train a model, or continue the same run",
                                  [this] { status_ = train_command(path_, {run_}, common_.settings, run_options()); });
    add_path(start, "CONFIG", path_, "A config file")->required();
    add_path(start, "--out", run_, "The run's folder")->required();

    CLI::App& go_on = add_command("resume", "Continue a run from its newest valid checkpoint",
                                  [this] { status_ = resume_command({run_}, common_.settings, run_options()); });
    add_path(go_on, "RUN", run_, "A run's folder")->required();

    CLI::App& again = add_command("replay", "Run one step again, checking after every node", [this] {
      status_ = replay_command({run_}, iteration_, common_.settings, run_options());
    });
    add_path(again, "RUN", run_, "A run's folder")->required();
    again.add_option("--iteration", iteration_, "The step, from 1")->required()->check(CLI::Range(1, 1'000'000'000));

    CLI::App& timing = add_command("bench", "Time training and inference, whole and by node",
                                   [this] { bench_command(path_, common_); });
    add_path(timing, "CONFIG", path_, "A config file")->required();

    for (CLI::App* command : {&start, &go_on}) {
      command->add_flag("--profile", start_.profile, "Write a table of time by node, and a Perfetto trace");
    }
    for (CLI::App* command : {&start, &go_on, &again}) {
      add_repeatable(*command, "--inject", start_.injections, "Plant a fault: nan, bounds, crash, hang or slow")
          ->type_name("KIND:NODE@ITERATION[,once][,rank=R][,output=K]");
      add_ranks(*command, start_.ranks);
      command->add_option("--loader-threads", start_.loader_threads, "Threads that read images, in each rank")
          ->check(CLI::Range(1, 256));
    }
  }

  void add_model_commands() {
    CLI::App& eval = add_command("eval", "Score a model on its data.val", [this] { eval_command(eval_, common_); });
    add_path(eval, "MODEL", eval_.model, "A model file or a run")->required();
    add_path(eval, "--out", eval_.out, "Save the detections as COCO results");
    add_ranks(eval, eval_.ranks);

    CLI::App& predict = add_command("predict", "Find objects in images", [this] {
      predict_.inputs.assign(images_.begin(), images_.end());
      status_ = predict_command(predict_, common_);
    });
    add_path(predict, "MODEL", predict_.model, "A model file or a run")->required();
    predict.add_option("IMAGE_OR_FOLDER", images_, "Images, and folders of them")->required()->type_name("PATH");
    add_path(predict, "--out", predict_.out, "The folder for pictures and detections.json")->required();
    predict.add_option("--min-score", predict_.min_score, "Leave out weaker detections")
        ->check(CLI::Range(0.0, 1.0))
        ->capture_default_str();
    predict.add_flag("!--no-draw", predict_.draw, "Write no pictures");

    CLI::App& page = add_command("report", "Write a run's curves and mistakes to RUN/report.html",
                                 [this] { report_command(run_, common_.settings, common_.json); });
    add_path(page, "RUN", run_, "A run's folder")->required();

    CLI::App& graph = add_command("graph", "List the nodes of a training step, with shapes, memory and FLOPs",
                                  [this] { graph_command(path_, common_); });
    add_path(graph, "CONFIG", path_, "A config file")->required();
  }

  void add_data_commands() {
    CLI::App& init = add_command("init", "Find the labelled images in a folder, and write a config for it",
                                 [this] { init_command(path_, check_.config, common_); });
    add_path(init, "FOLDER", path_, "Images and their annotations")->required();
    add_path(init, "--out", check_.config, "The config to write")->required();

    CLI::App& check = add_command("check", "Check a config, its data and its memory plan without training",
                                  [this] { check_command(check_, common_); });
    add_path(check, "CONFIG", check_.config, "A config file")->required();
    add_path(check, "--draw", check_.draw, "A folder for pictures of augmented samples");
    add_ranks(check, check_.ranks);

    CLI::App& score =
        add_command("score", "Score detections against annotations", [this] { score_command(truth_, path_, common_); });
    add_path(score, "TRUTH", truth_.annotations, "A COCO JSON file, or a folder of label files")->required();
    add_path(score, "DETECTIONS", path_, "COCO results, or predict's detections.json")->required();
    add_path(score, "--images", truth_.images, "The folder of images, which YOLO's labels need");
    add_path(score, "--names", truth_.names, "The file that names YOLO's classes");
    add_path(score, "--list", truth_.list, "A file of the image ids to score");

    CLI::App& sample =
        add_command("sample", "Generate a small data set of shapes", [this] { sample_command(path_, common_); });
    add_path(sample, "FOLDER", path_, "Where to write it")->required();
  }

  void add_machine_commands() {
    add_command("doctor", "Say whether this build can run on this machine's driver, GPUs and libraries",
                [this] { status_ = doctor_command(common_) ? 0 : kBadInputStatus; });
    add_command("selftest", "Run every op, and a short training, on each GPU against the CPU",
                [this] { status_ = selftest_command(common_) ? 0 : kBadInputStatus; });
  }

  CLI::App app_{"Cairn trains Faster, Mask and Cascade R-CNN.", "cairn"};
  CommonOptions common_;
  CheckOptions check_;
  EvalOptions eval_;
  PredictOptions predict_;
  std::vector<std::string> images_;
  Source truth_;
  fs::path path_;  // a config, detections or a folder
  fs::path run_;
  RunOptions start_;
  int iteration_ = 0;
  int status_ = 0;
};

int report(const std::exception& error, int status) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace cairn

int main(int argc, char** argv) try {
  return cairn::CommandLine().run(argc, argv);
} catch (const cairn::InputError& error) {
  return cairn::report(error, cairn::kBadInputStatus);
} catch (const std::system_error& error) {  // files, streams and threads
  return cairn::report(error, cairn::kBadInputStatus);
} catch (const std::exception& error) {
  return cairn::report(error, cairn::kFaultStatus);
}
