#include "simulation/memory_store.hpp"

#include "base/format.hpp"
#include "store/schema.hpp"

namespace drover::simulation {
namespace {

// With a leading slash, SQLite's memdb gives all connections of a process the same database.
constexpr const char* memory_store_name = "/drover-simulation";

Database connect_to_memory() {
    Database database(memory_store_name, "memdb", true);
    // Small pages, since each commit copies those that it touches.
    database.execute_script(
        "PRAGMA page_size = 1024; PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; "
        "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY");
    return database;
}

Database with_schema(Database database) {
    for (const std::string_view script : store_migrations()) {
        database.execute_script(std::string(script));
    }
    database.execute_script("INSERT INTO meta VALUES ('uuid', 'simulated')");
    return database;
}

}  // namespace

MemoryStore::MemoryStore()
    : cleaner_(with_schema(connect_to_memory())), store_(memory_store_name, connect_to_memory()) {
    Rows tables = cleaner_.query("SELECT name FROM sqlite_schema WHERE type = 'table'");
    while (tables.next()) cleaning_script_ += format("DELETE FROM {};", tables.bytes(0));
}

Store& MemoryStore::emptied() {
    store_.roll_back();
    cleaner_.execute_script(format("BEGIN; {} COMMIT", cleaning_script_));
    return store_;
}

}  // namespace drover::simulation
