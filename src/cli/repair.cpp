#include "cli/repair.hpp"

#include <nlohmann/json.hpp>

#include "base/format.hpp"
#include "base/text.hpp"

namespace drover::cli {
namespace {

constexpr std::size_t max_id_ranges_shown = 40;

std::string describe_ids(std::string_view what, const JobIdRanges& ids) {
    if (ids.count == 0) return "";
    std::vector<std::string> pieces;
    for (const auto& [first, last] : ids.ranges) {
        if (pieces.size() == max_id_ranges_shown) {
            pieces.emplace_back("and more, which --json lists");
            break;
        }
        pieces.push_back(first == last ? std::to_string(first) : format("{}-{}", first, last));
    }
    return format("  {} {}: {}\n", count_of(ids.count, "job"), what, join(pieces, ", "));
}

views::Json ids_json(const JobIdRanges& ids) {
    views::Json json = views::Json::array();
    for (const auto& [first, last] : ids.ranges) json.push_back({{"first", first}, {"last", last}});
    return json;
}

}  // namespace

std::string describe_repair(const RepairReport& report) {
    if (report.damage.empty()) return "The store is sound, and was left as it is.\n";
    std::string text =
        format("The store was damaged ({}), and has been repaired.\n", printable(report.damage));
    if (!report.original_folder.empty()) {
        text += format("  the original is in {}\n  {} kept\n", printable(report.original_folder),
                       count_of(report.kept_jobs, "job"));
    }
    text += describe_ids(report.lost_may_be_purged ? "lost, or past their retention" : "lost",
                         report.lost);
    text += describe_ids("cancelled, since what they run is lost", report.unrunnable);
    text += describe_ids("held, since they may have run or have lost a dependency", report.held);
    text += describe_ids("kept only in part", report.incomplete);
    for (const std::string& remark : report.remarks) text += format("  {}\n", remark);
    return text;
}

views::Json repair_json(const RepairReport& report) {
    if (report.damage.empty()) return {};
    return {{"damage", report.damage},
            {"original", report.original_folder},
            {"kept_jobs", report.kept_jobs},
            {"lost", ids_json(report.lost)},
            {"cancelled", ids_json(report.unrunnable)},
            {"held", ids_json(report.held)},
            {"incomplete", ids_json(report.incomplete)},
            {"remarks", report.remarks}};
}

}  // namespace drover::cli
