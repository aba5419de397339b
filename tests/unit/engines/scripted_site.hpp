// An engine whose site answers as the test says.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "base/text.hpp"
#include "engines/site.hpp"
#include "model/limits.hpp"
#include "refusal.hpp"

namespace drover::engines {

using testing::HasSubstr;
using testing::Not;

inline CommandResult says(std::string output) {
    return {.exit_code = 0, .output = std::move(output)};
}

inline CommandResult fails(int code, std::string error, std::string output = "") {
    return {.exit_code = code, .output = std::move(output), .error = std::move(error)};
}

class ScriptedSite : public CommandRunner {
public:
    explicit ScriptedSite(SiteKind kind) { setup.options.kind = kind; }

    // The longest key that is a part of the command line decides.
    CommandResult run(const std::vector<std::string>& words, const std::string& input) override {
        commands.push_back(join(words, " "));
        script = input;
        const std::string* best = nullptr;
        for (const auto& [key, answer] : answers) {
            if (commands.back().find(key) == std::string::npos) continue;
            if (best == nullptr || key.size() > best->size()) best = &key;
        }
        return best == nullptr ? fails(1, "no answer to " + commands.back()) : answers[*best];
    }

    // Made anew each time, as after a restart of the server.
    std::unique_ptr<Site> site() { return make_site(setup, overrides, *this); }
    SiteFacts probe() { return setup.facts = site()->probe(); }

    static AllocationOrder order(const AllocationShape& shape) {
        return {"dv1a2b3c-17", shape, "/state/17", {"/opt/my drover", "worker", "start"}};
    }
    std::string command(const AllocationShape& shape) {
        return join(site()->command_for(order(shape)), " ") + " ";
    }
    SiteSubmission submit(const std::string& key, const CommandResult& answer) {
        answers[key] = answer;
        return site()->submit(order({.time_s = 60}));
    }

    // "7 queued, 8 ended", or the failure.
    std::string list(const std::vector<std::string>& ids = {}) {
        listing = site()->list("dv1a2b3c-", ids);
        std::vector<std::string> jobs;
        for (const SiteJob& job : listing.jobs) {
            const auto names = split_on_spaces("queued running stuck ended");
            jobs.push_back(
                format("{} {}", job.site_id, names[static_cast<std::size_t>(job.state)]));
        }
        return listing.failure ? "failure: " + *listing.failure : join(jobs, ", ");
    }

    EngineSetup setup;
    SiteOverrides overrides;
    std::map<std::string, CommandResult> answers;
    std::vector<std::string> commands;
    std::string script;
    SiteListing listing;
};

}  // namespace drover::engines
