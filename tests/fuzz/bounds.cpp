#include <sys/time.h>

#include <csignal>
#include <cstdio>
#include <ctime>

#include "base/text.hpp"
#include "fuzz.hpp"
#include "model/limits.hpp"

// The sanitizers have it; GCC ships no header for it.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] int __sanitizer_install_malloc_and_free_hooks(
    void (*on_malloc)(const volatile void*, std::size_t), void (*on_free)(const volatile void*));

namespace drover::fuzz {
namespace {

// All that is allocated counts, freed or not: unlike a clock, it measures work alike on every run.
constexpr std::size_t allowance_bytes = 64 * mebibyte;
constexpr std::size_t allowance_per_input_byte = 16 * kibibyte;
constexpr std::time_t max_cpu_time_s = 5;

thread_local std::optional<std::size_t> allowance_left_bytes;

void count_allocation(const volatile void* /*block*/, std::size_t bytes) {
    if (!allowance_left_bytes) return;
    if (bytes > *allowance_left_bytes) {
        allowance_left_bytes.reset();
        abort_on_bug("memory is in proportion to the input");
    }
    *allowance_left_bytes -= bytes;
}

void set_cpu_alarm(std::time_t seconds) {
    const itimerval timer{.it_value = {.tv_sec = seconds}};
    ::setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

bool install_hooks() {
    struct sigaction action{};
    action.sa_handler = [](int) { abort_on_bug("time is in proportion to the input"); };
    ::sigaction(SIGVTALRM, &action, nullptr);
    return __sanitizer_install_malloc_and_free_hooks != nullptr &&
           __sanitizer_install_malloc_and_free_hooks(count_allocation,
                                                     [](const volatile void*) {}) != 0;
}

}  // namespace

void run_within_bounds(FuzzTarget& target, std::string_view input) {
    [[maybe_unused]] static const bool counts_memory = install_hooks();
    set_cpu_alarm(max_cpu_time_s);
    allowance_left_bytes = allowance_bytes + (allowance_per_input_byte * input.size());
    target(input);
    allowance_left_bytes.reset();
    set_cpu_alarm(0);
}

std::size_t take_choice(std::string_view& input, std::size_t count) {
    if (input.empty()) return 0;
    const auto choice = static_cast<unsigned char>(input.front() - '0');
    input.remove_prefix(1);
    return choice % count;
}

std::string_view take_until(std::string_view& input, char separator) {
    const std::string_view piece = input.substr(0, input.find(separator));
    input.remove_prefix(std::min(piece.size() + 1, input.size()));
    return piece;
}

void check_message(std::string_view message) {
    expect(!message.empty(), "a refusal has a reason");
    if (message.find_first_of("\x1b\r") == std::string_view::npos) return;
    std::fprintf(stderr, "%s\n", printable(message).c_str());
    abort_on_bug("a refusal holds nothing that a terminal obeys");
}

}  // namespace drover::fuzz
