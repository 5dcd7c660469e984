#include "engine/cuda/product.h"

#define CAIRN_CUBLAS_CALL(function, ...) check_cublas(function(__VA_ARGS__), #function)

namespace cairn {
namespace {

// What NVIDIA recommends for Hopper.
constexpr std::uint64_t kProductWorkspace = std::uint64_t{32} << 20;
static_assert(kProductWorkspace <= Queue::kWorkspaceBytes);

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) fail_in_library(call, cublasLtGetStatusName(status));
}

// cuBLAS is column-major, so it sees a row-major [count, length] as length x count.
struct Matrix {
  void* data;
  Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy> layout;
};

Matrix matrix(void* data, DType dtype, Index count, Index length) {
  Matrix made{data};
  CAIRN_CUBLAS_CALL(cublasLtMatrixLayoutCreate, std::out_ptr(made.layout),
                    dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F, length, count, length);
  return made;
}

// d = op(a) op(b) + bias + addend, and perhaps a ReLU
struct Product {
  Matrix a;
  Matrix b;
  Matrix d;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation;
  cublasLtMatmulHeuristicResult_t choice{};
};

// With M pixels, cuBLAS sees x as C x M, w as C x K and y as K x M. Then y = w' x, x = w y and w = x y'.
Product describe_product(const Convolution& c) {
  const Index pixels = c.batch * c.height * c.width;
  Matrix x = matrix(c.x, c.dtype, pixels, c.in_channels);
  Matrix w = matrix(c.w, c.dtype, c.out_channels, c.in_channels);
  Matrix y = matrix(c.y, c.dtype, pixels, c.out_channels);

  decltype(Product::operation) operation;
  CAIRN_CUBLAS_CALL(cublasLtMatmulDescCreate, std::out_ptr(operation), CUBLAS_COMPUTE_32F, CUDA_R_32F);  // not TF32
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    CAIRN_CUBLAS_CALL(cublasLtMatmulDescSetAttribute, operation.get(), name, &value, sizeof value);
  };
  if (c.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, std::uint32_t{c.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS});
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, c.bias);
  }
  if (c.pass == Convolution::Pass::forward) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
    return {std::move(w), std::move(x), std::move(y), std::move(operation)};
  }
  if (c.pass == Convolution::Pass::data_gradient)
    return {std::move(w), std::move(y), std::move(x), std::move(operation)};
  set(CUBLASLT_MATMUL_DESC_TRANSB, std::int32_t{CUBLAS_OP_T});
  return {std::move(x), std::move(y), std::move(w), std::move(operation)};
}

// Takes the heuristic's first choice, and says whether it had one.
bool choose_algorithm(cublasLtHandle_t handle, Product& product) {
  Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference;
  CAIRN_CUBLAS_CALL(cublasLtMatmulPreferenceCreate, std::out_ptr(preference));
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    CAIRN_CUBLAS_CALL(cublasLtMatmulPreferenceSetAttribute, preference.get(), name, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kProductWorkspace);
  // Partial sums stay in fp32.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(name, std::uint32_t{Queue::kTensorAlignment});
  }

  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      handle, product.operation.get(), product.a.layout.get(), product.b.layout.get(), product.d.layout.get(),
      product.d.layout.get(), preference.get(), 1, &product.choice, &found);
  // It can give the second answer for a sound matrix of one row or column.
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return false;
  check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
  return found == 1 && product.choice.state == CUBLAS_STATUS_SUCCESS;
}

}  // namespace

CublasHandle open_cublas() {
  CublasHandle handle;
  CAIRN_CUBLAS_CALL(cublasLtCreate, std::out_ptr(handle));
  return handle;
}

LibraryCall bind_product(cublasLtHandle_t handle, const Convolution& convolution, const Queue& queue) {
  const auto product = std::make_shared<Product>(describe_product(convolution));
  if (!choose_algorithm(handle, *product)) return {};
  std::int32_t algorithm = 0;
  CAIRN_CUBLAS_CALL(cublasLtMatmulAlgoConfigGetAttribute, &product->choice.algo, CUBLASLT_ALGO_CONFIG_ID, &algorithm,
                    sizeof algorithm, nullptr);
  const auto multiply = [handle, product, queue, addend = convolution.addend] {
    const auto& [a, b, d, operation, choice] = *product;
    const float alpha = 1;
    const float beta = addend != nullptr ? 1 : 0;  // at 0, the third matrix is not read
    CAIRN_CUBLAS_CALL(cublasLtMatmul, handle, operation.get(), &alpha, a.data, a.layout.get(), b.data, b.layout.get(),
                      &beta, addend != nullptr ? addend : d.data, d.layout.get(), d.data, d.layout.get(), &choice.algo,
                      queue.workspace, kProductWorkspace, queue.stream);
  };
  return {multiply, algorithm};
}

}  // namespace cairn
