// The real store, on a database in memory. Runs share one, since making it costs as much as a run.
#pragma once

#include <string>
#include <vector>

#include "store/store.hpp"

namespace drover::simulation {

class MemoryStore {
public:
    MemoryStore();

    Store& emptied();

private:
    Database cleaner_;  // a second connection
    Store store_;
    std::string cleaning_script_;
};

}  // namespace drover::simulation
