#include "server/transaction.hpp"

#include <gmock/gmock.h>

#include "refusal.hpp"
#include "sample_tree.hpp"

namespace drover::server {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct StoreOnDisk {
    SampleTree tree;
    Store file{tree.path("store.db")};
};

class TransactionTest : public testing::Test, protected StoreOnDisk, protected Transaction {
protected:
    TransactionTest()
        : Transaction(
              &file, [this](PeerId peer, const std::string&) { answered.push_back(peer); },
              [](const core::SiteCall&) {}) {
        load_world(0);
    }

    WorkerId join(PeerId peer, const WorkerHello& hello = {.name = "node"}) {
        return connect_worker(peer, hello, [this](PeerId earlier) { dropped.push_back(earlier); });
    }

    Sliced<std::string> answer_next_turn() {
        ++act_count;
        co_await next_turn();
        co_return "done";
    }

    std::vector<PeerId> dropped;
    std::vector<PeerId> answered;
    int act_count = 0;

private:
    void save() override { file.commit(); }
    void note(const Changes& /*changes*/) override {}
    void start_slice() override {}
    bool has_time_left() override { return true; }
};

TEST_F(TransactionTest, AWorkersLaterConnectionTakesThePlaceOfAnEarlierOne) {
    const WorkerId worker = join(1);
    EXPECT_EQ(join(2), worker);
    EXPECT_EQ(peer_of(worker), 2U);
    EXPECT_THAT(dropped, ElementsAre(1U));
}

TEST_F(TransactionTest, AHelloThatWasOvertakenIsRefused) {
    const WorkerId worker = join(3);
    EXPECT_THAT(refusal_of([&] { join(1); }), HasSubstr("overtaken"));
    EXPECT_EQ(peer_of(worker), 3U);
    EXPECT_TRUE(dropped.empty());

    disconnect_worker(worker);
    EXPECT_THAT(refusal_of([&] { join(2); }), HasSubstr("overtaken"));
    EXPECT_FALSE(world().workers.at(worker).connected);
}

TEST_F(TransactionTest, ALateCopyOfARequestUnderWayDoesNotTakeItsAnswer) {
    for (const PeerId peer : {2U, 1U}) answer(peer, "key", [this] { return answer_next_turn(); });
    work();
    commit();
    on_synced();
    EXPECT_THAT(answered, ElementsAre(2U, 1U));
    EXPECT_EQ(act_count, 1);
}

TEST_F(TransactionTest, ARestartForgetsAWorkerOfAnUnknownAllocation) {
    const WorkerId by_hand = join(1);
    join(2, {.name = "stray", .machine = {.allocation = "dv-9"}});
    commit();
    ASSERT_EQ(file.workers().size(), 2U);

    load_world(0);
    ASSERT_EQ(world().workers.size(), 1U);
    EXPECT_TRUE(world().workers.contains(by_hand));
    EXPECT_EQ(store().workers().size(), 1U);
}

}  // namespace
}  // namespace drover::server
