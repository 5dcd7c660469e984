#pragma once

#include <functional>
#include <list>
#include <vector>

#include "engine/runtime/program.h"

namespace cairn {

// A model's graph for any shape of its input, and the memory that serves them all. It needs no store.
struct Blueprint {
  using Build = std::function<void(Graph&, const Shape&)>;

  Build build;
  Plan plan;  // the store's arena must have plan.bytes
  std::vector<Parameter> parameters;
  std::vector<Shape> largest;
};

// Every shape that is later asked for must fit inside one of the `largest`.
Blueprint make_blueprint(Blueprint::Build build, const std::vector<Shape>& largest);

// The programs of the shapes that were last used.
class ProgramCache {
 public:
  // The store must hold the parameters, and for training their gradients, by the first at().
  ProgramCache(Blueprint blueprint, Store& store, std::size_t capacity = 0);

  // The program lasts at least until the next call.
  Program& at(const Shape& shape);

 private:
  struct Entry {
    Shape shape;
    Program program;

    Entry(Shape of, Graph graph, const Plan& plan, Store& store)
        : shape(std::move(of)), program(std::move(graph), plan, store) {}
  };

  Blueprint blueprint_;
  Store& store_;
  std::size_t capacity_;
  std::list<Entry> entries_;  // the latest first
};

}  // namespace cairn
