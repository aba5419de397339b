// This takes the place of pmix_server.cpp in a build without OpenPMIx's headers.
#include "base/error.hpp"
#include "compat/slurm/pmix_server.hpp"

namespace drover::compat::slurm {

struct PmixServer::Parts {};

PmixServer::PmixServer(const drover::slurm::StepShape& /*step*/, std::uint32_t /*node*/) {
    refuse("this program needs PMIx, which this Drover was built without; start it with mpirun");
}

// With no server made, none of these is reached.
PmixServer::~PmixServer() = default;

Environment PmixServer::admit(std::uint32_t /*rank*/) const {
    return {};
}

int PmixServer::descriptor() {
    return -1;
}

std::vector<RankNews> PmixServer::take_news() {
    return {};
}

void PmixServer::finish_fence(const std::string& /*data*/) {}

}  // namespace drover::compat::slurm
