#include "config/settings.hpp"

#include <gmock/gmock.h>

#include "model/limits.hpp"
#include "refusal.hpp"

namespace drover {
namespace {

TEST(Settings, TheUsersFileHoldsOverTheAdministratorsAndBothOverTheHardware) {
    Settings settings;
    apply_config(settings, "retention = '7d'\n[local]\ncpus = 4\nresources = {a = 1, b = 2}",
                 "system");
    apply_config(settings, "[local]\ncpus = 64\n[local.resources]\nb = ['x', 7]\ngpus = 2", "user");
    EXPECT_EQ(settings.retention_s, 7 * 24 * 3600);
    const Machine machine{.hardware = {8, gibibyte, {{"gpus", 1, {"GPU-1"}}}}};
    EXPECT_EQ(local_worker_settings(settings, machine).offer,
              (Offer{64, gibibyte, {{"a", 1}, {"b", 2, {"x", "7"}}, {"gpus", 2, {"0", "1"}}}}));
}

TEST(Settings, MistakesNameTheLineAndTheFix) {
    const std::vector<std::pair<const char*, const char*>> cases{
        {"\nretension = '1d'", "f:2: retension: unknown key; did you mean 'retention'?"},
        {"[locl]\ncpus = 1", "f:1: locl: unknown key; did you mean 'local'?"},
        {"cpus = 1", "belongs under [local]"},
        {"[local]\nscratch = '/x'", "belongs at the top"},
        {"[local]\nmemory = 8", "f:2: local.memory: expected text in quotes"},
        {"[local]\nmemory = 8G", "f:2: not valid TOML"},
        {"[local]\ncpus = -1", "whole number"},
        {"local = 3", "written [local]"},
        {"[local.resources]\nx = ['a', 'a']", "twice"},
    };
    for (const auto& entry : cases) {
        Settings settings;
        EXPECT_THAT(refusal_of([&] { apply_config(settings, entry.first, "f"); }),
                    testing::HasSubstr(entry.second));
    }
}

}  // namespace
}  // namespace drover
