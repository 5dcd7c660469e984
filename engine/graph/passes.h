#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// Drops the nodes on which no kept value depends.
void remove_dead_nodes(Graph& graph);

// Makes each add, ReLU and ReLU gradient the epilogue of the node that produces its input, where nothing else reads
// that input. It runs after autodiff, so gradients are written for plain ops only.
void fuse_epilogues(Graph& graph);

// Merges the conversions of weights, and those of their gradients, into one node for every few million values. A GPU
// takes longer to launch each than to run it.
void merge_conversions(Graph& graph);

// Lets the host read, after a run, how many rows each node worked on.
void keep_counts(Graph& graph);

inline void optimize(Graph& graph) {
  remove_dead_nodes(graph);
  fuse_epilogues(graph);
  merge_conversions(graph);
  keep_counts(graph);
}

}  // namespace cairn
