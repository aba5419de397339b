#include "worker/ledger.hpp"

#include <gmock/gmock.h>

namespace drover::worker {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Two nodes of two cores with two threads each, numbered as Linux does: 0 and 4 share a core.
std::vector<Cpu> two_sockets() {
    std::vector<Cpu> cpus(8);
    for (std::uint32_t id = 0; id < cpus.size(); ++id) cpus[id] = {id, id % 4 / 2, id % 4};
    return cpus;
}

Request pinned(std::uint32_t cpus) {
    return {.cpus = cpus, .cpus_stated = true};
}

Ledger offering(Offer offer, bool pin = true) {
    Ledger ledger(two_sockets(), 8);
    ledger.set_offer(std::move(offer), pin);
    return ledger;
}

TEST(Ledger, PinsWithinOneNodeOnSeparateCores) {
    Ledger ledger = offering({8});
    EXPECT_THAT(ledger.take(pinned(2), 0)->cpu_ids, ElementsAre(0, 1));
    EXPECT_THAT(ledger.take(pinned(3), 0)->cpu_ids, ElementsAre(2, 3, 6));
    EXPECT_THAT(ledger.take(pinned(1), 0)->cpu_ids, ElementsAre(7));
}

TEST(Ledger, SpansNodesOnlyWhenItMust) {
    EXPECT_THAT(offering({8}).take(pinned(5), 0)->cpu_ids, ElementsAre(0, 1, 2, 4, 5));
}

TEST(Ledger, AvoidsCpusThatOthersAreUsing) {
    Ledger ledger = offering({8});
    ledger.set_busy_cpus({0});
    EXPECT_THAT(ledger.take(pinned(1), 0)->cpu_ids, ElementsAre(1));
    EXPECT_THAT(ledger.take(pinned(3), 0)->cpu_ids, ElementsAre(2, 3, 6));
}

TEST(Ledger, PinsOnlyWhenAskedAllowedAndNotOversubscribed) {
    EXPECT_THAT(offering({8}).take({}, 0)->cpu_ids, IsEmpty());
    EXPECT_THAT(offering({8}, false).take(pinned(1), 0)->cpu_ids, IsEmpty());
    EXPECT_THAT(offering({9}).take(pinned(1), 0)->cpu_ids, IsEmpty());
}

TEST(Ledger, NoUnitIsGrantedTwice) {
    Ledger ledger = offering({8, 0, {{"gpus", 2}, {"licence", 3}}});
    const Request request{.resources = {{"gpus", 1}, {"licence", 1}}};
    const Placement first = *ledger.take(request, 0);
    EXPECT_THAT(first.resources.at(0).ids, ElementsAre("0"));
    EXPECT_THAT(ledger.take(request, 0)->resources.at(0).ids, ElementsAre("1"));
    EXPECT_FALSE(ledger.take(request, 0));
    EXPECT_FALSE(ledger.take({.resources = {{"licence", 2}}}, 0));
    EXPECT_FALSE(ledger.take({.resources = {{"unknown", 1}}}, 0));
    ledger.give_back(first);
    EXPECT_THAT(ledger.take(request, 0)->resources.at(0).ids, ElementsAre("0"));
}

TEST(Ledger, AShrunkenOfferGrantsNothingUntilThereIsRoom) {
    Ledger ledger = offering({4});
    const Placement held = *ledger.take({.cpus = 3}, 0);
    ledger.set_offer({2}, true);
    EXPECT_FALSE(ledger.take({}, 0));
    EXPECT_TRUE(ledger.take({.cpus = 0}, 0));
    ledger.give_back(held);
    EXPECT_TRUE(ledger.take({.cpus = 2}, 0));
}

}  // namespace
}  // namespace drover::worker
