#include "dialects/dialect.hpp"

#include "dialects/pbs/names.hpp"
#include "dialects/sge/values.hpp"
#include "dialects/slurm/extras.hpp"

namespace drover {

const DialectFunctions* functions_of(Dialect dialect) {
    switch (dialect) {
        case Dialect::sge:
            return &sge_functions();
        case Dialect::torque:
            return &torque_functions();
        case Dialect::pbs:
            return &pbs_functions();
        case Dialect::slurm:
            return &slurm_functions();
        case Dialect::native:
            break;
    }
    return nullptr;
}

std::string_view own_queue_of(Dialect dialect) {
    if (dialect == Dialect::native) return {};
    if (dialect == Dialect::slurm) return slurm::default_partition;
    return dialect == Dialect::sge ? sge::default_queue : pbs::default_queue(dialect);
}

}  // namespace drover
