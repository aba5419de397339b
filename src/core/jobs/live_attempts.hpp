// The attempts of one job that have no result yet. An array may have 100,000 of them, so what is
// asked at each start and end is counted here. A job with none, as in a long queue, pays a pointer.
#pragma once

#include <memory>
#include <set>
#include <utility>

#include "model/attempt.hpp"

namespace drover::core {

class LiveAttempts {
public:
    [[nodiscard]] auto begin() const { return content().ids.begin(); }
    [[nodiscard]] auto end() const { return content().ids.end(); }
    [[nodiscard]] bool empty() const { return content_ == nullptr; }
    [[nodiscard]] std::size_t size() const { return content().ids.size(); }
    [[nodiscard]] std::size_t started_count() const { return content().started_count; }

    void insert(const Attempt& attempt) {
        if (empty()) content_ = std::make_unique<Content>();
        content_->ids.insert(content_->ids.end(), attempt.id);
        content_->has_grown = true;
        if (attempt.started_at) count_start();
    }

    void count_start() { ++content_->started_count; }

    void erase(const Attempt& attempt) {
        content_->ids.erase(attempt.id);
        if (attempt.started_at) --content_->started_count;
        if (content_->ids.empty()) content_.reset();
    }

    // Returns whether an attempt has been added since the last call.
    bool take_growth() { return !empty() && std::exchange(content_->has_grown, false); }

private:
    struct Content {
        std::set<AttemptId> ids;
        std::size_t started_count = 0;
        bool has_grown = false;
    };

    [[nodiscard]] const Content& content() const {
        static const Content none;
        return empty() ? none : *content_;
    }

    std::unique_ptr<Content> content_;
};

}  // namespace drover::core
