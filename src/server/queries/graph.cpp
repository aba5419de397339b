// Finds the nearest of the jobs that one job depends on, and of those that depend on it.
#include <deque>
#include <map>
#include <set>

#include "core/explain.hpp"
#include "server/handlers.hpp"
#include "server/queries/lookup.hpp"

namespace drover::server {
namespace {

constexpr std::size_t max_graph_depth = 3;
constexpr std::size_t max_graph_nodes_each_way = 20;
constexpr std::size_t max_graph_links_per_node = 8;

// It goes breadth first, towards either the parents or the children.
void grow_graph(Store& store, JobId root, bool upwards, std::map<JobId, GraphNode>& nodes,
                std::set<GraphEdge>& edges) {
    const std::size_t max_nodes = nodes.size() + max_graph_nodes_each_way;
    for (std::deque<std::pair<JobId, std::size_t>> queue{{root, 0}}; !queue.empty();
         queue.pop_front()) {
        const auto [id, depth] = queue.front();
        bool& has_more = upwards ? nodes[id].has_more_parents : nodes[id].has_more_children;
        std::vector<Edge> links =
            upwards ? store.edges_of(id, 0, max_graph_links_per_node + 1)
                    : store.edges_to(id, {}, TaskSpan{}.last, max_graph_links_per_node + 1);
        has_more = links.size() > max_graph_links_per_node;
        if (has_more) links.pop_back();
        for (const Edge& link : links) {
            if (!link.on.has_parent()) continue;
            if (const JobId other = upwards ? link.on.job : link.child; !nodes.contains(other)) {
                if (depth == max_graph_depth || nodes.size() == max_nodes) {
                    has_more = true;
                    continue;
                }
                nodes.try_emplace(other);
                queue.emplace_back(other, depth + 1);
            }
            edges.insert({link.on.job, link.child, link.on.kind});
        }
    }
}

}  // namespace

Graph dependency_graph(Transaction& transaction, GraphRequest request) {
    const JobId job = request.job;
    require_job(transaction, {job});
    Store& store = transaction.store();
    std::map<JobId, GraphNode> nodes{{job, GraphNode{}}};
    std::set<GraphEdge> edges;
    for (const bool upwards : {true, false}) grow_graph(store, job, upwards, nodes, edges);
    Graph graph{.edges = {edges.begin(), edges.end()}};
    for (auto& [id, node] : nodes) {
        node.id = id;
        node.name = store.job_name(id).value_or("");
        node.state = find_job_state(transaction.world(), store, id);
        if (const core::Job* live = transaction.world().find_job(id)) {
            node.counts = core::task_counts(*live);
        } else if (const auto ended = transaction.find_progress(id)) {
            node.counts = counts_of_ended_tasks(*ended);
        }
        graph.nodes.push_back(std::move(node));
    }
    return graph;
}

}  // namespace drover::server
