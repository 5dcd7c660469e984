#include "engine/cpu/product.h"

#include <array>
#include <map>
#include <vector>

#include <oneapi/dnnl/dnnl.hpp>

#include "engine/io/error.h"

namespace cairn {
namespace {

dnnl::memory::desc describe_matrix(Index rows, Index columns, bool is_bf16, bool transposed) {
  using Type = dnnl::memory::data_type;
  using Layout = dnnl::memory::format_tag;
  return {{rows, columns}, is_bf16 ? Type::bf16 : Type::f32, transposed ? Layout::ba : Layout::ab};
}

void run_sgemm(const Product& product, const float* a, const float* b, float* c) {
  const auto& [rows, columns, depth, is_bf16, transposed_a, transposed_b, accumulate] = product;
  dnnl::error::wrap_c_api(
      dnnl_sgemm(transposed_a ? 'T' : 'N', transposed_b ? 'T' : 'N', rows, columns, depth, 1, a,
                 transposed_a ? rows : depth, b, transposed_b ? depth : columns, accumulate ? 1 : 0, c, columns),
      "could not run sgemm");
}

class Matmul {
 public:
  Matmul(const dnnl::engine& engine, const Product& product) {
    const auto a = describe_matrix(product.rows, product.depth, product.is_bf16, product.transposed_a);
    const auto b = describe_matrix(product.depth, product.columns, product.is_bf16, product.transposed_b);
    const auto c = describe_matrix(product.rows, product.columns, false, false);
    dnnl::post_ops sum;
    if (product.accumulate) sum.append_sum();
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(sum);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
    const dnnl::matmul::primitive_desc plan(engine, a, b, c, attributes);
#else
    const dnnl::matmul::primitive_desc plan({a, b, c}, attributes, engine);
#endif
    primitive_ = dnnl::matmul(plan);
    const auto unbound = [&](const dnnl::memory::desc& of) { return dnnl::memory(of, engine, DNNL_MEMORY_NONE); };
    memories_ = {unbound(a), unbound(b), unbound(c), unbound(plan.scratchpad_desc())};
    scratchpad_bytes_ = plan.scratchpad_desc().get_size();
  }

  std::size_t scratchpad_bytes() const { return scratchpad_bytes_; }

  // The addresses of a, b, c and the scratchpad.
  void run(const dnnl::stream& stream, const std::array<void*, 4>& addresses) const {
    std::array<dnnl_exec_arg_t, 4> arguments{
        {{DNNL_ARG_SRC}, {DNNL_ARG_WEIGHTS}, {DNNL_ARG_DST}, {DNNL_ARG_SCRATCHPAD}}};
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      memories_[i].set_data_handle(addresses[i]);
      arguments[i].memory = memories_[i].get();
    }
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream.get(), arguments.size(), arguments.data()),
                            "could not execute a primitive");
  }

 private:
  dnnl::matmul primitive_;
  std::array<dnnl::memory, 4> memories_;
  std::size_t scratchpad_bytes_;
};

}  // namespace

Isa host_isa() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    reject("this processor lacks AVX2, FMA or BMI2, which Cairn's CPU device needs");
  }
  // Each instruction set's value holds the bits of those it extends.
  const auto has = [](dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; };
  if (has(dnnl_cpu_isa_avx512_core_amx)) return Isa::amx;
  if (has(dnnl_cpu_isa_avx512_core_bf16)) return Isa::avx512_bf16;
  return has(dnnl_cpu_isa_avx512_core) ? Isa::avx512 : Isa::avx2;
#else
  return Isa::neon;
#endif
}

SignalsHeld::SignalsHeld() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before_);
}

SignalsHeld::~SignalsHeld() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

struct Multiplier::State {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<Product, Matmul> matmuls;
  std::vector<std::byte> scratchpad;
};

Multiplier::Multiplier() try : state_(std::make_unique<State>()) {
} catch (const dnnl::error& error) {
  throw DeviceError(fmt::format("oneDNN failed to start: {}", error.what()));
}

Multiplier::~Multiplier() = default;

void Multiplier::multiply(const Product& product, Floats a, Floats b, float* c) try {
  // The primitive would transpose a copy of a, which sgemm reads in place.
  if (!product.is_bf16 && product.transposed_a) return run_sgemm(product, a.f32(), b.f32(), c);
  auto& [engine, stream, matmuls, scratchpad] = *state_;
  const Matmul& matmul = matmuls.try_emplace(product, engine, product).first->second;
  if (scratchpad.size() < matmul.scratchpad_bytes()) scratchpad.resize(matmul.scratchpad_bytes());
  matmul.run(stream, {a.data, b.data, c, scratchpad.data()});
} catch (const dnnl::error& error) {
  throw DeviceError(fmt::format("oneDNN failed in a {} x {} x {} matrix product: {}", product.rows, product.depth,
                                product.columns, error.what()));
}

}  // namespace cairn
