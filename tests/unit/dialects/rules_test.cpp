#include "dialects/rules.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "dialects/login_shell.hpp"
#include "dialects/printing.hpp"
#include "model/limits.hpp"
#include "model/placeholders.hpp"

namespace drover {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

TEST(DialectRules, TheLargestMemoryRequestHoldsButANameReplacesItself) {
    MemoryRequests memory;
    EXPECT_EQ(memory.largest_bytes(4), std::nullopt);
    memory.set_total("mem", 100);
    memory.set_per_slot("pmem", 3);
    EXPECT_EQ(memory.largest_bytes(4), 100U);
    memory.set_total("mem", 10);
    EXPECT_EQ(memory.largest_bytes(4), 12U);
    memory.set_per_slot("pmem", max_amount);
    EXPECT_THROW(static_cast<void>(memory.largest_bytes(std::uint64_t{1} << 14U)), Error);
}

TEST(DialectRules, AFileNameStaysInItsFolder) {
    EXPECT_EQ(expand_placeholders(safe_file_name("../a\n{id}"), {.id = 7}), ".._a_{id}");
    EXPECT_LT(safe_file_name(std::string(max_name_bytes, 'x')).size(), 230U);
}

TEST(DialectRules, XmlHoldsAnyBytes) {
    EXPECT_EQ(escape_xml("<a&\"\n\x01\xff\u00e9"), "&lt;a&amp;&quot;&#10;\\x01\\xff\u00e9");
}

TEST(DialectRules, AMinimalEnvironmentKeepsThePath) {
    const Submitter submitter{.home = "/h",
                              .user = "u",
                              .login_shell = "/bin/zsh",
                              .context = {.environment = {"SECRET=1", "PATH=/p", "HOME=/own"}}};
    EXPECT_THAT(minimal_context(submitter).environment,
                ElementsAre("PATH=/p", "HOME=/own", "USER=u", "LOGNAME=u", "SHELL=/bin/zsh"));
}

std::vector<std::string> login_interpreter(const std::string& script) {
    JobTemplate job{.spec = {.has_script = true, .directory = "/d"}, .script = script};
    start_under_login_shell(job.spec);
    wrap_in_login_shell(job, {.environment = {"PATH=/a b"}});
    return job.spec.interpreter;
}

TEST(LoginShell, BashReadsTheProfilesExceptForShellsThatTakeNoFunctions) {
    EXPECT_THAT(login_interpreter("#!/usr/bin/env python\n"),
                ElementsAre("/bin/bash", "-l", "-c", StartsWith("PATH='/a b';"), _, "/usr/bin/env",
                            "python"));
    EXPECT_THAT(login_interpreter("#!/bin/sh -eu\n"),
                ElementsAre("/bin/sh", "-l", "-c", EndsWith("set -eu; . \"$0\"")));
}

}  // namespace
}  // namespace drover
