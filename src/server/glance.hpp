// One screenful for `drover top`. Of the jobs outside it, none is read from the store.
#pragma once

#include "server/ledger.hpp"
#include "server/waits.hpp"
#include "wire/monitoring.hpp"

namespace drover::server {

Glance glance_at_jobs(Ledger& ledger, const Waits& waits, const GlanceRequest& request);

}  // namespace drover::server
