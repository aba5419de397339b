#include "drmaa/lists.hpp"

#include "drmaa/boundary.hpp"

namespace drover::drmaa {
namespace {

int read_next(StringList* list, char* value, std::size_t value_size) {
    // drmaa-python reads until it gets this code and no other, so a missing list is an empty one.
    if (list == nullptr || list->next == list->size) return DRMAA_ERRNO_NO_MORE_ELEMENTS;
    return guarded(nullptr, 0, [&] {
        require_buffer(value, value_size, "the element");
        copy_out(list->element(list->next), value, value_size);
        ++list->next;
    });
}

int read_size(const StringList* list, int* count) {
    if (list == nullptr || count == nullptr) return DRMAA_ERRNO_INVALID_ARGUMENT;
    *count = static_cast<int>(list->size);
    return DRMAA_ERRNO_SUCCESS;
}

}  // namespace

StringList list_of(std::vector<std::string> strings) {
    const std::size_t size = strings.size();
    return {size, [all = std::move(strings)](std::size_t position) { return all[position]; }};
}

}  // namespace drover::drmaa

int drmaa_get_next_attr_name(drmaa_attr_names_t* names, char* value, size_t value_size) {
    return drover::drmaa::read_next(names, value, value_size);
}

int drmaa_get_next_attr_value(drmaa_attr_values_t* values, char* value, size_t value_size) {
    return drover::drmaa::read_next(values, value, value_size);
}

int drmaa_get_next_job_id(drmaa_job_ids_t* ids, char* value, size_t value_size) {
    return drover::drmaa::read_next(ids, value, value_size);
}

int drmaa_get_num_attr_names(drmaa_attr_names_t* names, int* count) {
    return drover::drmaa::read_size(names, count);
}

int drmaa_get_num_attr_values(drmaa_attr_values_t* values, int* count) {
    return drover::drmaa::read_size(values, count);
}

int drmaa_get_num_job_ids(drmaa_job_ids_t* ids, int* count) {
    return drover::drmaa::read_size(ids, count);
}

void drmaa_release_attr_names(drmaa_attr_names_t* names) {
    delete names;
}

void drmaa_release_attr_values(drmaa_attr_values_t* values) {
    delete values;
}

void drmaa_release_job_ids(drmaa_job_ids_t* ids) {
    delete ids;
}
