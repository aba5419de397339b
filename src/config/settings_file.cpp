// Reads the text of config.toml. It is the only file that sees toml++.
#include <algorithm>
#include <array>
#include <set>

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "config/settings.hpp"
#include "model/limits.hpp"
#include "model/units.hpp"

namespace drover {
namespace {

constexpr std::int64_t max_indexed_units = 65536;

bool toml_boolean(const toml::node& node) {
    if (!node.is_boolean()) refuse("expected true or false");
    return node.as_boolean()->get();
}

std::int64_t toml_count(const toml::node& node, std::int64_t max) {
    const auto* number = node.as_integer();
    if (number == nullptr || number->get() < 0 || number->get() > max) {
        refuse("expected a whole number from 0 to {}, without quotes", max);
    }
    return number->get();
}

std::string toml_text(const toml::node& node, std::string_view example) {
    if (!node.is_string()) refuse("expected text in quotes, such as \"{}\"", example);
    return node.as_string()->get();
}

std::uint64_t toml_size_bytes(const toml::node& node) {
    return parse_size_bytes(toml_text(node, "8G"));
}

std::int64_t toml_duration_s(const toml::node& node) {
    return parse_duration_s(toml_text(node, "10m"));
}

std::vector<std::string> toml_names(const toml::node& node, std::string_view example) {
    if (!node.is_array()) refuse(R"(expected a list of names, such as ["{}"])", example);
    std::vector<std::string> names;
    for (const toml::node& item : *node.as_array()) names.push_back(toml_text(item, example));
    return names;
}

std::vector<std::string> toml_unit_ids(const toml::array& list) {
    std::vector<std::string> ids;
    for (const toml::node& item : list) {
        ids.push_back(item.is_integer() ? std::to_string(item.as_integer()->get())
                                        : toml_text(item, "0"));
        if (ids.back().empty() ||
            ids.back().find_first_of(std::string_view(",\0", 2)) != std::string::npos) {
            refuse("an id cannot be empty or hold a comma");
        }
    }
    if (std::set(ids.begin(), ids.end()).size() != ids.size()) refuse("an id is listed twice");
    return ids;
}

void set_local_resource(Settings& settings, std::string_view name, const toml::node& node) {
    check_resource_name(name);
    if (name == "cpus" || name == "memory") refuse("set it directly under [local]");
    ResourceSupply supply{.name = std::string(name)};
    if (const auto* list = node.as_array()) {
        supply.ids = toml_unit_ids(*list);
        supply.amount = supply.ids.size();
    } else if (name == gpus_resource) {
        supply.amount = static_cast<std::uint64_t>(toml_count(node, max_indexed_units));
        while (supply.ids.size() < supply.amount)
            supply.ids.push_back(std::to_string(supply.ids.size()));
    } else {
        supply.amount = static_cast<std::uint64_t>(toml_count(node, max_amount));
    }
    std::erase_if(settings.local.resources, [&](const auto& other) { return other.name == name; });
    settings.local.resources.push_back(std::move(supply));
    settings.site.declared.emplace_back(name);
}

void set_ignorable_resources(Settings& settings, std::string_view /*key*/, const toml::node& node) {
    for (std::string& name : toml_names(node, "arch"))
        settings.site.ignorable.push_back(std::move(name));
}

void set_accounts(Settings& settings, std::string_view /*key*/, const toml::node& node) {
    for (std::string& name : toml_names(node, "mylab"))
        settings.accounts.push_back(std::move(name));
}

void set_advertised_addresses(Settings& settings, std::string_view /*key*/,
                              const toml::node& node) {
    if (!node.is_array()) refuse(R"(expected a list of hosts, such as ["login1-ib"])");
    settings.network.advertise.clear();
    for (const toml::node& item : *node.as_array()) {
        settings.network.advertise.push_back(parse_host_and_any_port(toml_text(item, "login1-ib")));
        if (settings.network.advertise.back().host.empty()) refuse("an address needs a host");
    }
}

void set_resource_alias(Settings& settings, std::string_view name, const toml::node& node) {
    std::erase_if(settings.site.aliases, [&](const auto& other) { return other.name == name; });
    settings.site.aliases.push_back({std::string(name), toml_text(node, "h_vmem")});
    check_resource_name(settings.site.aliases.back().meaning);
}

void set_notify_occasions(Settings& settings, std::string_view /*key*/, const toml::node& node) {
    if (!node.is_array()) refuse(R"(expected a list, such as ["failed"])");
    settings.notify.occasions.clear();
    for (const toml::node& item : *node.as_array()) {
        const std::string name = toml_text(item, "failed");
        const auto occasion = enum_named<Occasion>(name);
        const auto names = names_of(Occasion{});
        if (!occasion)
            refuse("{} is none of {}", in_quotes(name), join({names.begin(), names.end()}, ", "));
        settings.notify.occasions.push_back(*occasion);
    }
}

void set_engine_key(EngineSettings& engine, std::string_view key, const toml::node& node) {
    if (key == "default_task_memory") {
        engine.default_task_memory_bytes = toml_size_bytes(node);
    } else if (key == "command_timeout") {
        engine.command_timeout_s = std::max<std::int64_t>(toml_duration_s(node), 1);
    } else if (key == "memory_resources") {
        engine.site.memory_resources = toml_names(node, "h_vmem");
    } else if (key == "memory_is_per_slot") {
        engine.site.memory_is_per_slot = toml_boolean(node);
    } else if (key == "gpu_resource") {
        engine.site.gpu_resource = toml_text(node, "gpu");
    } else if (key == "parallel_environment") {
        engine.site.parallel_environment = toml_text(node, "smp");
    } else if (key == "multi_node_environment") {
        engine.site.multi_node_environment = toml_text(node, "mpi");
    } else {
        const std::vector<std::string> keys{"default_task_memory",   "command_timeout",
                                            "memory_resources",      "memory_is_per_slot",
                                            "gpu_resource",          "parallel_environment",
                                            "multi_node_environment"};
        const std::string nearest = suggestion(key, keys);
        refuse("unknown key{}",
               nearest.empty() ? "; the keys here are " + join(keys, ", ") : nearest);
    }
}

void set_engine(Settings& settings, std::string_view name, const toml::node& node) {
    if (!node.is_table()) refuse("expected a section for one engine, such as [engines.slurm]");
    for (const auto& entry : *node.as_table()) {
        at_place(
            format("{} (line {})", printable(entry.first.str()), entry.first.source().begin.line),
            [&] {
                set_engine_key(settings.engines[std::string(name)], entry.first.str(),
                               entry.second);
            });
    }
}

// A path that ends in "*" takes any key, whose name is passed on.
struct ConfigKey {
    std::string_view path;
    void (*set)(Settings&, std::string_view name, const toml::node&);
};

constexpr auto config_keys = std::to_array<ConfigKey>({
    {"auto_start", [](auto& s, auto, auto& node) { s.auto_start = toml_boolean(node); }},
    {"idle_timeout", [](auto& s, auto, auto& node) { s.idle_timeout_s = toml_duration_s(node); }},
    {"retention", [](auto& s, auto, auto& node) { s.retention_s = toml_duration_s(node); }},
    {"kill_grace", [](auto& s, auto, auto& node) { s.kill_grace_s = toml_duration_s(node); }},
    {"notify",
     [](auto& s, auto, auto& node) { s.notify.command = toml_text(node, "~/bin/tell-me"); }},
    {"notify_on", set_notify_occasions},
    {"notify_timeout",
     [](auto& s, auto, auto& node) {
         s.notify.timeout_s = toml_duration_s(node);
         if (s.notify.timeout_s == 0) refuse("expected at least 1s");
     }},
    {"scratch",
     [](auto& s, auto, auto& node) {
         s.scratch = toml_text(node, "/scratch");
         if (!s.scratch.starts_with('/')) refuse("expected an absolute path");
     }},
    {"local.cpus",
     [](auto& s, auto, auto& node) {
         s.local.cpus = static_cast<std::uint32_t>(toml_count(node, max_cpus));
     }},
    {"local.memory",
     [](auto& s, auto, auto& node) { s.local.memory_bytes = toml_size_bytes(node); }},
    {"local.pin", [](auto& s, auto, auto& node) { s.local.pin = toml_boolean(node); }},
    {"local.min_free_memory",
     [](auto& s, auto, auto& node) { s.local.min_free_memory_bytes = toml_size_bytes(node); }},
    {"local.resources.*", set_local_resource},
    {"network.listen",
     [](auto& s, auto, auto& node) {
         s.network.listen = parse_host_port(toml_text(node, "10.0.0.1:4000"));
     }},
    {"network.advertise", set_advertised_addresses},
    {"engines.*", set_engine},
    {"site.ignore", set_ignorable_resources},
    {"site.accounts", set_accounts},
    {"site.aliases.*", set_resource_alias},
    {"drmaa.nonzero_exit",
     [](auto& s, auto, auto& node) {
         const std::string state = toml_text(node, "failed");
         if (state != "done" && state != "failed") refuse(R"(expected "done" or "failed")");
         s.drmaa.nonzero_exit_fails = state == "failed";
     }},
    {"drmaa.categories.*",
     [](auto& s, auto name,
        auto& node) { s.drmaa.categories[std::string(name)] = toml_text(node, "-l h_vmem=8G"); }},
});

[[noreturn]] void refuse_unknown_key(const std::string& prefix, std::string_view name) {
    std::vector<std::string> siblings;
    for (const ConfigKey& key : config_keys) {
        const std::size_t dot = key.path.rfind('.');
        if (dot != std::string_view::npos && key.path.substr(dot + 1) == name) {
            refuse("this key belongs under [{}]", key.path.substr(0, dot));
        }
        if (key.path == name) refuse("this key belongs at the top, before any [section]");
        if (!key.path.starts_with(prefix)) continue;
        std::string sibling(split(key.path.substr(prefix.size()), '.').front());
        if (siblings.empty() || siblings.back() != sibling) siblings.push_back(std::move(sibling));
    }
    const std::string nearest = suggestion(name, siblings);
    refuse("unknown key{}",
           nearest.empty() ? "; the keys here are " + join(siblings, ", ") : nearest);
}

void apply_table(Settings& settings, const toml::table& table, const std::string& prefix,
                 const std::string& file_name) {
    for (const auto& entry : table) {
        const std::string_view name = entry.first.str();
        const toml::node& node = entry.second;
        const std::string path = prefix + std::string(name);
        const bool is_section =
            std::any_of(config_keys.begin(), config_keys.end(),
                        [&](const ConfigKey& key) { return key.path.starts_with(path + "."); });
        if (is_section && node.is_table()) {
            apply_table(settings, *node.as_table(), path + ".", file_name);
            continue;
        }
        at_place(format("{}:{}: {}", file_name, entry.first.source().begin.line, printable(path)),
                 [&] {
                     if (is_section) refuse("expected a section, written [{}]", path);
                     for (const ConfigKey& key : config_keys) {
                         if (key.path == path || key.path == prefix + "*")
                             return key.set(settings, name, node);
                     }
                     refuse_unknown_key(prefix, name);
                 });
    }
}

}  // namespace

void apply_config(Settings& settings, std::string_view content, const std::string& file_name) {
    content = without_byte_order_mark(content, file_name);
    try {
        apply_table(settings, toml::parse(content), "", file_name);
    } catch (const toml::parse_error& error) {
        refuse("{}:{}: not valid TOML: {}", file_name, error.source().begin.line,
               printable(error.description()));
    }
}

}  // namespace drover
