#pragma once

#include "tools/config/config.h"

namespace cairn {

// Writes RUN/report.html, and prints its path. The settings may say where the data is now. A page without what cannot
// be read is still written, and says what it lacks.
void report_command(const fs::path& run, const Settings& settings, bool json);

// page.html with its style and script, which the build makes into this string. The script draws all from the JSON that
// takes the place of REPORT_DATA.
extern const char* const kReportPage;

}  // namespace cairn
