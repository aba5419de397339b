#include "server/surveys.hpp"

#include <bit>
#include <deque>
#include <map>
#include <set>

#include "base/codec.hpp"
#include "core/explain.hpp"
#include "server/lookup.hpp"
#include "server/server.hpp"

namespace drover::server {
namespace {

constexpr std::size_t max_graph_depth = 3;
constexpr std::size_t max_graph_nodes_each_way = 20;
constexpr std::size_t max_graph_links_per_node = 8;

UsageSample sample_of(const Attempt& attempt) {
    const Usage& usage = attempt.result->usage;
    return {attempt.index, attempt.number(), attempt.state(),
            usage.wall_us, usage.cpu_us(),   usage.peak_memory_bytes};
}

// Breadth first, towards either the parents or the children.
void grow_graph(Store& store, JobId root, bool upwards, std::map<JobId, GraphNode>& nodes,
                std::set<GraphEdge>& edges) {
    const std::size_t max_nodes = nodes.size() + max_graph_nodes_each_way;
    for (std::deque<std::pair<JobId, std::size_t>> queue{{root, 0}}; !queue.empty();
         queue.pop_front()) {
        const auto [id, depth] = queue.front();
        bool& has_more = upwards ? nodes[id].has_more_parents : nodes[id].has_more_children;
        std::vector<Dependency> links = store.neighbours(id, upwards, max_graph_links_per_node + 1);
        has_more = links.size() > max_graph_links_per_node;
        if (has_more) links.pop_back();
        for (const Dependency& link : links) {
            if (!nodes.contains(link.job)) {
                if (depth == max_graph_depth || nodes.size() == max_nodes) {
                    has_more = true;
                    continue;
                }
                nodes.try_emplace(link.job);
                queue.emplace_back(link.job, depth + 1);
            }
            edges.insert({upwards ? link.job : id, upwards ? id : link.job, link.kind});
        }
    }
}

Samples sample_usage(Ledger& ledger, JobId job) {
    const StoredJob stored = require_job(ledger, {job});
    Store& store = ledger.store();
    Samples result{.attempt_count = stored.progress.attempts};
    const std::uint64_t first = all_tasks(stored.spec).front();
    const std::uint64_t last = store.last_task_with_ended_attempt(job).value_or(first);
    if (result.attempt_count <= max_samples || last == first) {
        for (const Attempt& attempt : store.first_ended_attempts(job, first, max_samples)) {
            result.samples.push_back(sample_of(attempt));
        }
        return result;
    }
    // The stride seldom changes as the array goes on, so that a plot of it keeps still. It is odd,
    // lest it only ever meet every other task.
    const std::uint64_t stride = std::bit_ceil(((last - first) / max_samples) + 1) | 1U;
    for (std::uint64_t from = first; from <= last;) {
        const TaskIndex index = store.first_ended_attempts(job, from, 1).at(0).index;
        result.samples.push_back(sample_of(store.last_ended_attempt(job, index).value()));
        from = std::uint64_t{index} + stride;
    }
    return result;
}

Graph dependency_graph(Ledger& ledger, JobId job) {
    require_job(ledger, {job});
    Store& store = ledger.store();
    std::map<JobId, GraphNode> nodes{{job, GraphNode{}}};
    std::set<GraphEdge> edges;
    for (const bool upwards : {true, false}) grow_graph(store, job, upwards, nodes, edges);
    Graph graph{.edges = {edges.begin(), edges.end()}};
    for (auto& [id, node] : nodes) {
        node.id = id;
        node.name = store.job_name(id).value_or("");
        node.state = find_job_state(ledger.world(), store, id);
        graph.nodes.push_back(std::move(node));
    }
    return graph;
}

}  // namespace

std::optional<State> find_job_state(const core::World& world, Store& store, JobId id) {
    const core::Job* job = world.find_job(id);
    return job != nullptr ? core::job_state(world, *job) : store.end_state(id);
}

void Server::handle(PeerId id, const SearchRequest& request) {
    ledger_.say(id, encode_message(search_jobs(ledger_, request)));
}

void Server::handle(PeerId id, ActivityRequest request) {
    ledger_.store();
    ActivityLog& log = ledger_.activity();
    Activity activity{.ended = log.ended()};
    if (request.step_ms) activity.steps = log.steps(ledger_.world(), *request.step_ms);
    ledger_.say(id, encode_message(activity));
}

void Server::handle(PeerId id, const TaskMapRequest& request) {
    ledger_.say(id, encode_message(map_tasks(ledger_, request)));
}

void Server::handle(PeerId id, SamplesRequest request) {
    ledger_.say(id, encode_message(sample_usage(ledger_, request.job)));
}

void Server::handle(PeerId id, GraphRequest request) {
    ledger_.say(id, encode_message(dependency_graph(ledger_, request.job)));
}

}  // namespace drover::server
