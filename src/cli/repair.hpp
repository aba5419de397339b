// The words and the JSON of `drover doctor --repair`.
#pragma once

#include <string>

#include "model/repair_report.hpp"
#include "views/json.hpp"

namespace drover::cli {

std::string describe_repair(const RepairReport& report);
views::Json repair_json(const RepairReport& report);

}  // namespace drover::cli
