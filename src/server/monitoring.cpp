// Answers those who watch.
#include "base/codec.hpp"
#include "server/glance.hpp"
#include "server/lookup.hpp"
#include "server/server.hpp"

namespace drover::server {

void Server::handle(PeerId id, const EventsRequest& request) {
    event_waits_.add(id, request);
}

void Server::handle(PeerId id, NotifiedRequest request) {
    ledger_.say(id, encode_message(notifier_.advance(request)));
}

void Server::handle(PeerId id, const AttemptsRequest& request) {
    require_job(ledger_, {request.job});
    AttemptPage page{ledger_.store().attempts_after(request.job, request.after_task,
                                                    request.after_number, max_page_items)};
    page.has_more = page.attempts.size() == max_page_items;
    ledger_.say(id, encode_message(page));
}

void Server::handle(PeerId id, const GlanceRequest& request) {
    ledger_.say(id, encode_message(glance_at_jobs(ledger_, waits_, request)));
}

}  // namespace drover::server
