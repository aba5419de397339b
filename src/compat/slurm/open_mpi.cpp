#include "compat/slurm/open_mpi.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "model/limits.hpp"

namespace drover::compat::slurm {
namespace {

// The names of a program's libraries come early in its file.
constexpr std::size_t program_head_bytes = mebibyte;

std::string find_program(const std::string& program) {
    if (program.find('/') != std::string::npos) return program;
    const std::string search_path = environment_value("PATH").value_or("");
    for (const std::string_view directory : split(search_path, ':')) {
        std::string path = join_path(directory.empty() ? "." : directory, program);
        if (::access(path.c_str(), X_OK) == 0) return path;
    }
    return program;
}

bool is_linked_to_mpi(const std::string& program) {
    const Fd file(::open(find_program(program).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    std::string head(program_head_bytes, '\0');
    const ssize_t count = ::pread(file.get(), head.data(), head.size(), 0);
    head.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    return head.starts_with("\177ELF") && head.find("libmpi.so.") != std::string::npos;
}

}  // namespace

void offer_pmi_library(drover::slurm::StepShape& shape, const std::string& program) {
    const std::string_view name = base_name(program);
    if (name.starts_with("mpirun") || name.starts_with("mpiexec")) return;
    if ((shape.tasks == 1 || shape.is_interactive) && !is_linked_to_mpi(program)) return;
    const std::string path =
        join_path(directory_name(directory_name(executable_path())), "lib/drover/libpmi.so");
    if (path_exists(path)) shape.pmi_library = path;
    // Open MPI reads it as two halves, of which neither may be 0.
    const auto pid = static_cast<std::uint32_t>(::getpid());
    shape.world_id = (((pid & 0x7fffU) + 1) << 16U) | ((pid >> 15U) + 1);
}

}  // namespace drover::compat::slurm
