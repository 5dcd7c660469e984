#include "engine/runtime/device.h"

namespace cairn {

Command in_order(std::vector<Command> commands) {
  return [commands = std::move(commands)] {
    for (const Command& command : commands) command();
  };
}

}  // namespace cairn
