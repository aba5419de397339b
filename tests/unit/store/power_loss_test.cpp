// The store under a file system that keeps what was synced, and any part of the rest.
#include <gmock/gmock.h>
#include <sqlite3.h>

#include <map>
#include <random>

#include "base/files.hpp"
#include "sample_tree.hpp"
#include "store/store.hpp"

namespace drover {
namespace {

constexpr std::size_t sector_bytes = 512;
constexpr std::size_t max_image_bytes = 64U << 20U;

// SQLite's default VFS while it lives. The real files are the page cache, and `on_disk_` the disk.
class VolatileDisk {
public:
    explicit VolatileDisk(std::function<void()> before_sync)
        : before_sync_(std::move(before_sync)) {
        instance = this;
        vfs_.zName = "volatile";
        vfs_.xOpen = open;
        ::sqlite3_vfs_register(&vfs_, 1);
    }
    VolatileDisk(const VolatileDisk&) = delete;
    VolatileDisk& operator=(const VolatileDisk&) = delete;
    ~VolatileDisk() { ::sqlite3_vfs_unregister(&vfs_); }

    // The log is synced behind SQLite's back, by the server's Syncer.
    void sync(const std::string& path) {
        if (!std::exchange(is_busy_, true)) {
            before_sync_();
            is_busy_ = false;
        }
        mark_synced(path);
    }

    void mark_synced(const std::string& path) { on_disk_[path] = read_file(path, max_image_bytes); }

    // What a power cut could leave of a file, if each unsynced change has this chance.
    std::string after_power_cut(const std::string& path, double chance) {
        const auto lasts = [&] { return std::bernoulli_distribution(chance)(random_); };
        const std::string cached = try_read_file(path, max_image_bytes).value_or("");
        std::string image = on_disk_[path];
        if (lasts()) image.resize(cached.size());
        const std::size_t size = std::min(image.size(), cached.size());
        for (std::size_t at = 0; at < size; at += sector_bytes) {
            if (lasts()) cached.copy(&image[at], std::min(sector_bytes, size - at), at);
        }
        return image;
    }

private:
    static int open(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags,
                    int* granted_flags) {
        const int code = instance->real_->xOpen(instance->real_, path, file, flags, granted_flags);
        if (code != SQLITE_OK || path == nullptr) return code;
        OpenFile& entry = instance->files_[file] = {path, *file->pMethods};
        entry.methods.xSync = [](sqlite3_file* synced, int /*flags*/) {
            instance->sync(instance->files_.at(synced).path);
            return SQLITE_OK;
        };
        file->pMethods = &entry.methods;
        return SQLITE_OK;
    }

    struct OpenFile {
        std::string path;
        sqlite3_io_methods methods;
    };

    static inline VolatileDisk* instance = nullptr;
    sqlite3_vfs* real_ = ::sqlite3_vfs_find(nullptr);
    sqlite3_vfs vfs_ = *real_;
    std::function<void()> before_sync_;
    bool is_busy_ = false;
    std::map<sqlite3_file*, OpenFile> files_;
    std::map<std::string, std::string> on_disk_;
    std::mt19937 random_{1};
};

class PowerLossTest : public testing::Test {
protected:
    static std::string script_of(JobId id) { return format("{:>{}}", id, 700 * id); }

    // As the server does it: commit, sync the log, and only then acknowledge.
    void submit(Store& store, bool syncs) {
        const JobId id = acknowledged + 1;
        store.add_job(id, {.spec = {.has_script = true}, .script = script_of(id)},
                      store.add_context({}, 1), {});
        store.apply({.counters = Counters{.job = id + 1}});
        store.commit();
        if (syncs) disk.sync(store.log_path());
        acknowledged = id;
    }

    // How many acknowledged jobs the cut takes. What is left must be whole.
    JobId cut_power(double chance) {
        ++cut_count;
        const SampleTree after;
        after.write("store.db", disk.after_power_cut(path, chance));
        after.write("store.db-wal", disk.after_power_cut(path + "-wal", chance));
        Store store(after.path("store.db"));
        const JobId last = store.counters().job - 1;
        for (JobId id = 1; id <= last; ++id)
            EXPECT_EQ(store.job_template(id).script, script_of(id));
        EXPECT_FALSE(store.find_job(last + 1));
        return acknowledged - std::min(acknowledged, last);
    }

    Store open_store() {
        if (!path_exists(path)) {
            {
                const Store first(path);
            }
            disk.mark_synced(path);
        }
        return Store(path);
    }

    SampleTree tree;
    std::string path = tree.path("store.db");
    JobId acknowledged = 0;
    int cut_count = 0;
    VolatileDisk disk{[this] {
        if (acknowledged == 0) return;
        for (const double chance : {0.0, 0.5, 0.98}) {
            EXPECT_EQ(cut_power(chance), 0U) << "after job " << acknowledged;
        }
    }};
};

TEST_F(PowerLossTest, NoAcknowledgedJobIsLostBeforeAnySync) {
    for (int server = 0; server < 3; ++server) {
        Store store = open_store();
        store.checkpoint();
        for (int job = 0; job < 8; ++job) {
            submit(store, true);
            if (job == 4) store.checkpoint();
        }
    }
    EXPECT_GT(cut_count, 3 * 24);
}

TEST_F(PowerLossTest, ACommitWithoutItsSyncIsLost) {
    Store store = open_store();
    submit(store, true);
    submit(store, false);
    EXPECT_EQ(cut_power(0), 1U);
}

}  // namespace
}  // namespace drover
