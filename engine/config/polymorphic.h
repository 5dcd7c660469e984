#pragma once

#include <any>
#include <concepts>
#include <utility>

namespace cairn {

// An object of any class derived from Base, which is copied as a value. C++26 has it as std::polymorphic.
template <class Base>
class Polymorphic {
 public:
  template <std::derived_from<Base> Derived>
  Polymorphic(Derived object)  // NOLINT(*-explicit-*)
      : object_(std::move(object)), base_of_([](std::any& any) -> Base* { return std::any_cast<Derived>(&any); }) {}

  Base* operator->() { return base_of_(object_); }
  const Base* operator->() const { return base_of_(object_); }
  const Base& operator*() const { return *base_of_(object_); }

 private:
  mutable std::any object_;
  Base* (*base_of_)(std::any&);
};

}  // namespace cairn
