// A temporary directory that a test fills with files.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace drover {

class SampleTree {
public:
    SampleTree() : root_(std::filesystem::temp_directory_path() / "sample-XXXXXX") {
        if (::mkdtemp(root_.data()) == nullptr) fail_system("cannot make {}", root_);
    }
    SampleTree(const SampleTree&) = delete;
    SampleTree& operator=(const SampleTree&) = delete;
    ~SampleTree() {
        std::error_code ignored;
        std::filesystem::remove_all(root_, ignored);
    }

    [[nodiscard]] const std::string& root() const { return root_; }
    [[nodiscard]] std::string path(std::string_view name) const {
        return format("{}/{}", root_, name);
    }

    // Makes the folders too.
    void write(std::string_view name, std::string_view content = "") const {
        const std::filesystem::path file = path(name);
        std::filesystem::create_directories(file.parent_path());
        std::ofstream(file, std::ios::binary) << content;
    }

private:
    std::string root_;
};

}  // namespace drover
