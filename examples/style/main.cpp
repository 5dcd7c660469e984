#include "examples/style/command.h"

int main(int argc, char** argv) { return cairn::style::run_command({argv, argv + argc}); }
