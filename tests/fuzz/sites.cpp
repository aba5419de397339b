// A site whose commands say anything. The input holds their answers in turn, with a form feed
// after each: a digit for how the command ended, and then what it printed.
#include "base/codec.hpp"
#include "engines/site.hpp"
#include "engines/ssh.hpp"
#include "fuzz.hpp"
#include "model/limits.hpp"

namespace drover::fuzz {
namespace {

class BabblingSite : public engines::CommandRunner {
public:
    explicit BabblingSite(std::string_view answers) : answers_(answers) {}

    engines::CommandResult run(const std::vector<std::string>& words,
                               const std::string& /*input*/) override {
        expect(!words.empty(), "a command has a name");
        std::string_view answer = take_until(answers_, '\f');
        switch (take_choice(answer, 4)) {
            case 0:
                return {.exit_code = 0, .output = std::string(answer)};
            case 1:
                return {.exit_code = 1, .error = std::string(answer)};
            case 2:
                return {.exit_code = 153,
                        .output = std::string(take_until(answer, '\v')),
                        .error = std::string(answer)};
            default:
                return {.timed_out = true};
        }
    }

private:
    std::string_view answers_;
};

void ask_for_allocation(engines::Site& site, const AllocationShape& shape) {
    const engines::AllocationOrder order{"dv1-17", shape, "/state/17", {"drover", "worker"}};
    is_accepted([&] { site.check(order); });
    is_accepted([&] { expect(!site.command_for(order).empty(), "an order has a command"); });
    const SiteSubmission submission = site.submit(order);
    if (submission.verdict == SiteVerdict::accepted) {
        expect(!submission.site_id.empty() && !submission.site_id.starts_with('-'),
               "an accepted job has an id that is no option");
    } else {
        check_message(submission.words);
    }
}

void watch_allocations(engines::Site& site) {
    const SiteListing listing = site.list("dv1-", {"7", "8"});
    if (listing.failure) check_message(*listing.failure);
    for (const SiteJob& job : listing.jobs) {
        expect(!job.site_id.empty() && !job.site_id.starts_with('-'),
               "a listed job has an id that is no option");
    }
    if (const auto complaint = site.cancel({"7", "8"})) check_message(*complaint);
}

}  // namespace

void fuzz_sites(std::string_view input) {
    EngineSetup setup;
    setup.options.kind = static_cast<SiteKind>(take_choice(input, names_of(SiteKind{}).size()));
    const std::size_t errand = take_choice(input, 3);
    BabblingSite runner(input);
    const auto site = [&] { return engines::make_site(setup, {}, runner); };
    if (setup.options.kind == SiteKind::ssh) {
        setup.options.hosts = {"one", "two"};
        is_accepted([&] { engines::survey_hosts(setup.options, runner); });
    } else if (errand == 0) {
        const auto facts = unless_refused([&] { return site()->probe(); });
        if (!facts) return;
        setup.facts = decode<SiteFacts>(encode(*facts));
        ask_for_allocation(*site(), {.cpus = 3, .memory_bytes = 8 * gibibyte, .time_s = 600});
        ask_for_allocation(*site(), {.nodes = 2, .cpus = 2, .gpus = 1, .time_s = 600});
    } else if (errand == 1) {
        ask_for_allocation(*site(), {.time_s = 600});
    } else {
        watch_allocations(*site());
    }
}

}  // namespace drover::fuzz
