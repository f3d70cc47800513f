#include <algorithm>
#include <unordered_map>

#include "sim/device/status.hpp"
#include "sim/device/work.hpp"

namespace gridstride::sim {

Node& Graph::add(Work work, std::vector<Node*> dependencies) {
  if (std::ranges::count(dependencies, nullptr) > 0) reject(Status::invalid_value, "a dependency is null");
  return *nodes.emplace_back(std::make_unique<Node>(Node{std::move(work), std::move(dependencies)}));
}

std::shared_ptr<Graph> Graph::clone() const {
  auto copy = std::make_shared<Graph>();
  std::unordered_map<const Node*, Node*> clones;
  // Nodes are nearly always added after their dependencies, and then one pass does it.
  while (clones.size() < nodes.size()) {
    const std::size_t before = clones.size();
    for (const std::unique_ptr<Node>& node : nodes) {
      const auto is_cloned = [&](const Node* other) { return clones.contains(other); };
      if (is_cloned(node.get()) || !std::ranges::all_of(node->dependencies, is_cloned)) continue;
      Node& twin = copy->add(node->work, node->dependencies);
      for (Node*& dependency : twin.dependencies) dependency = clones.at(dependency);
      twin.original = node.get();
      clones[node.get()] = &twin;
    }
    if (clones.size() == before)
      reject(Status::invalid_value, "the graph's dependencies form a cycle, or name a node of another graph");
  }
  return copy;
}

Node& Graph::clone_of(const Node* original) const {
  const auto found = std::ranges::find(nodes, original, &Node::original);
  if (found == nodes.end()) reject(Status::invalid_value, "the node is not in the graph that this one was made from");
  return **found;
}

}  // namespace gridstride::sim
