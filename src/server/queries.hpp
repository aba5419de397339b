// Questions about jobs. Each answer is bounded, so that none holds up dispatch.
#pragma once

#include "server/ledger.hpp"
#include "server/waits.hpp"
#include "wire/requests.hpp"

namespace drover::server {

ShowReply show_job(Ledger& ledger, const Waits& waits, const ShowRequest& request);
JobPage list_jobs(Ledger& ledger, const Waits& waits, const ListRequest& request);
TaskPage list_tasks(Ledger& ledger, const TasksRequest& request);

}  // namespace drover::server
