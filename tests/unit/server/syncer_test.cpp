#include "server/syncer.hpp"

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "refusal.hpp"
#include "sample_tree.hpp"

namespace {

std::function<int()> disk_stand_in;

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved.
extern "C" int fdatasync(int descriptor) {
    return disk_stand_in ? disk_stand_in() : static_cast<int>(::syscall(SYS_fdatasync, descriptor));
}

namespace drover::server {
namespace {

class SyncerTest : public testing::Test {
protected:
    SyncerTest() {
        tree.write("log");
        disk_stand_in = [this, loop_thread = std::this_thread::get_id()] {
            was_on_loop = std::this_thread::get_id() == loop_thread;
            if (delay_ms > 0) sleep_ms(delay_ms);
            errno = error_number;
            return error_number == 0 ? 0 : -1;
        };
    }
    ~SyncerTest() override { disk_stand_in = {}; }

    bool syncs_on_loop() {
        syncer.start();
        while (syncer.busy()) loop.run_once();
        return was_on_loop;
    }

    // On a busy machine, any one sync may seem slow.
    void sync_until_on_loop() {
        constexpr int max_syncs = 10'000;
        for (int count = 0; count < max_syncs; ++count) {
            if (syncs_on_loop()) return;
        }
        FAIL() << "quick syncs never came to the loop";
    }

    DurationMs delay_ms = 0;
    int error_number = 0;
    bool was_on_loop = false;
    int reports = 0;
    SampleTree tree;
    EventLoop loop;
    Syncer syncer{loop, tree.path("log"), [this] { ++reports; }};
};

TEST_F(SyncerTest, OneSlowSyncTakesTheNextOnesOffTheLoop) {
    EXPECT_FALSE(syncs_on_loop());
    sync_until_on_loop();
    delay_ms = 2;
    syncs_on_loop();
    for (int count = 0; count < 10; ++count) EXPECT_FALSE(syncs_on_loop());
}

TEST_F(SyncerTest, AQuickSyncThatFailsIsNeverReported) {
    sync_until_on_loop();
    error_number = EIO;
    reports = 0;
    EXPECT_THAT(refusal_of([&] { syncs_on_loop(); }), testing::HasSubstr("cannot sync"));
    EXPECT_EQ(reports, 0);
}

}  // namespace
}  // namespace drover::server
