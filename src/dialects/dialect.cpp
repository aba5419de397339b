#include "dialects/dialect.hpp"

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

}  // namespace drover
