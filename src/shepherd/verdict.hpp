// From how a task ended to what its owner is told.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "model/attempt.hpp"

namespace drover::shepherd {

// Why Drover ended a task that had not ended by itself.
enum class Intervention : std::uint8_t { cancel, time_limit, out_of_memory, abandon, output_lost };

struct Ending {
    std::optional<int> wait_status;  // of the first process
    std::optional<Intervention> intervention;
    std::string abandon_reason;
    std::uint64_t peak_memory_bytes = 0;
    std::string log_failure;  // a sentence

    [[nodiscard]] bool is_failure() const {
        return intervention ? intervention != Intervention::cancel : wait_status != 0;
    }
};

Outcome judge(const Ending& ending, const Request& request, std::string error_tail);

Outcome failure_outcome(Cause cause, std::string detail);

// For text that starts in mid-line. An only line is kept.
std::string without_cut_line(std::string tail);

// The last whole lines after `offset`. Empty for anything but a regular file.
std::string read_error_tail(const std::string& path, off_t offset);

}  // namespace drover::shepherd
