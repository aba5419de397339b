#include "model/log_reader.hpp"

#include <gtest/gtest.h>

#include <map>

namespace drover {
namespace {

class SampleLog : public testing::Test {
protected:
    static LogAuthor task(TaskIndex index, std::uint32_t attempt = 1) {
        return {{42, index}, attempt};
    }

    // Returns the record's position.
    std::uint64_t add(const LogAuthor& author, std::string_view payload,
                      LogStream stream = LogStream::output) {
        std::uint64_t& last = last_positions[log_record_prefix(author)];
        const std::uint64_t position = file.size() + 1;
        file += encode_log_record({author, stream, last, now}, payload);
        return last = position;
    }

    void add_much_by_another() {
        for (int count = 0; count < 20; ++count) {
            add(task(99), std::string(max_log_payload_bytes, 'x'));
        }
    }

    LogSource source() {
        return [this](std::uint64_t offset, std::size_t size) {
            EXPECT_LE(size, max_log_read_bytes);
            LogPiece piece{file.substr(std::min(offset, file.size()), size), file.size()};
            read_bytes += piece.bytes.size();
            return piece;
        };
    }

    AttemptLogReader reader(const LogAuthor& author, std::optional<std::uint64_t> tail_bytes = {}) {
        output = error = "";
        return {source(),
                author,
                {[this](std::string_view bytes) { output += bytes; },
                 [this](std::string_view bytes) { error += bytes; }},
                tail_bytes};
    }

    // With "!" after it if there was damage.
    std::string output_of(const LogAuthor& author, std::optional<std::uint64_t> position) {
        AttemptLogReader one = reader(author);
        one.copy_rest(position);
        return one.has_met_damage() ? output + "!" : output;
    }

    std::vector<std::uint64_t> scanned_positions() {
        std::vector<std::uint64_t> positions;
        for_each_log_header(source(),
                            [&](const LogHeader&, std::uint64_t at) { positions.push_back(at); });
        return positions;
    }

    std::string file;
    std::map<std::string, std::uint64_t> last_positions;
    TimeMs now = 1'900'000'000'000;
    std::size_t read_bytes = 0;
    std::string output;
    std::string error;
};

TEST_F(SampleLog, TheLongestHeaderFits) {
    const LogAuthor author{{UINT64_MAX, UINT32_MAX}, UINT32_MAX};
    const std::string record = encode_log_record({author, LogStream::error, UINT64_MAX, INT64_MIN},
                                                 std::string(max_log_payload_bytes, 'x'));
    const auto header = parse_log_header(record);
    ASSERT_TRUE(header);
    EXPECT_EQ(header->author, author);
    EXPECT_TRUE(whole_log_payload(*header, record));
}

TEST_F(SampleLog, TasksAttemptsAndStreamsStayApart) {
    add(task(1), "a");
    const auto other_task = add(task(11), "other task");
    add(task(1), "b", LogStream::error);
    const auto other_attempt = add(task(1, 2), "other attempt");
    const auto last = add(task(1), "c");
    EXPECT_EQ(output_of(task(1), last), "ac");
    EXPECT_EQ(error, "b");
    EXPECT_EQ(output_of(task(1), std::nullopt), "ac");
    EXPECT_EQ(output_of(task(11), other_task), "other task");
    EXPECT_EQ(output_of(task(1, 2), other_attempt), "other attempt");
    EXPECT_EQ(output_of(task(2), 0), "");
    EXPECT_EQ(output_of(task(2), last), "!");
}

TEST_F(SampleLog, AnEndedAttemptIsReadWithoutWhatLiesBetween) {
    add(task(1), "first ");
    add_much_by_another();
    const auto last = add(task(1), "last");
    add_much_by_another();
    EXPECT_EQ(output_of(task(1), last), "first last");
    EXPECT_LT(read_bytes, file.size() / 30);
    EXPECT_EQ(output_of(task(1), std::nullopt), "first last");
}

TEST_F(SampleLog, ARecordThatIsTornAnywhereLosesOnlyItself) {
    add(task(1), "kept");
    const auto torn = add(task(1), "torn");
    const std::string whole = file;
    for (std::size_t size = torn - 1; size < whole.size(); ++size) {
        file = whole.substr(0, size);
        EXPECT_EQ(output_of(task(1), torn), "kept!") << size;
        last_positions.erase(log_record_prefix(task(2)));
        const auto later = add(task(2), "later");
        EXPECT_EQ(output_of(task(1), torn), "kept!") << size;
        EXPECT_EQ(output_of(task(1), std::nullopt).substr(0, 4), "kept") << size;
        EXPECT_EQ(output_of(task(2), later), "later") << size;
        EXPECT_EQ(scanned_positions().back(), later) << size;
    }
}

TEST_F(SampleLog, AChangedByteCostsOneRecordAndIsNoticed) {
    add(task(1), "a");
    const auto damaged = add(task(1), "b");
    const auto last = add(task(1), "c");
    for (std::size_t at = damaged - 1; at < last - 1; ++at) {
        const char original = std::exchange(file[at], '#');
        EXPECT_EQ(output_of(task(1), last), "ac!") << at;
        file[at] = original;
    }
}

TEST_F(SampleLog, AFollowerGetsEachByteOnceAndWaitsForAHalfWrittenRecord) {
    AttemptLogReader follower = reader(task(1));
    EXPECT_FALSE(follower.copy_so_far(now));
    add(task(1), "one ");
    add(task(1), "two ");
    const std::string whole = file;
    file.resize(file.size() - 2);
    EXPECT_TRUE(follower.copy_so_far(now));
    EXPECT_EQ(output, "one ");
    file = whole;
    EXPECT_TRUE(follower.copy_so_far(now));
    add_much_by_another();
    EXPECT_FALSE(follower.copy_so_far(now));
    follower.copy_rest(add(task(1), "three"));
    EXPECT_EQ(output, "one two three");
    EXPECT_FALSE(follower.has_met_damage());
}

TEST_F(SampleLog, TheSearchForARunningAttemptStopsAtItsStart) {
    add_much_by_another();
    now += 3'600'000;
    EXPECT_FALSE(reader(task(1)).copy_so_far(now));
    EXPECT_LT(read_bytes, file.size() / 4);
    add(task(1), "early");
    add_much_by_another();
    EXPECT_TRUE(reader(task(1)).copy_so_far(now));
    EXPECT_EQ(output, "early");
}

TEST_F(SampleLog, ATaskMayPrintTheLogItself) {
    add(task(1), "one ");
    const auto copier = add(task(2), std::string(file));
    AttemptLogReader follower = reader(task(1));
    follower.copy_rest(add(task(1), "two"));
    EXPECT_EQ(output, "one two");
    EXPECT_EQ(scanned_positions().size(), 3U);
    EXPECT_EQ(output_of(task(2), copier), file.substr(0, copier - 1));
}

TEST_F(SampleLog, ATailCanStartInARecord) {
    add(task(1), "abc");
    add(task(1), "def");
    reader(task(1), 5).copy_rest(add(task(1), "ghi"));
    EXPECT_EQ(output, "efghi");
}

}  // namespace
}  // namespace drover
