#pragma once

// cuDNN's backend interface is one kind of object: a descriptor whose attributes are set, and which is then finalised.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "engine/cuda/cudnn.h"

namespace cairn {

inline void check_cudnn(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size() - 1);
  fail_in_library(call, std::string(cudnnGetErrorString(status)) + " (" + detail.data() + ")");
}

#define CAIRN_CUDNN_CALL(function, ...) ::cairn::check_cudnn(function(__VA_ARGS__), #function)

inline CudnnDescriptor empty_descriptor(cudnnBackendDescriptorType_t type) {
  CudnnDescriptor descriptor;
  CAIRN_CUDNN_CALL(cudnnBackendCreateDescriptor, type, std::out_ptr(descriptor));
  return descriptor;
}

class DescriptorBuilder {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit DescriptorBuilder(cudnnBackendDescriptorType_t type) : descriptor_(empty_descriptor(type)) {}

  template <class Values>
  DescriptorBuilder& set_all(Name name, Type type, const Values& values) {
    CAIRN_CUDNN_CALL(cudnnBackendSetAttribute, descriptor_.get(), name, type, std::ssize(values), std::data(values));
    return *this;
  }
  template <class Value>
  DescriptorBuilder& set(Name name, Type type, Value value) {
    return set_all(name, type, std::array{value});
  }
  DescriptorBuilder& integers(Name name, std::initializer_list<std::int64_t> values) {
    return set_all(name, CUDNN_TYPE_INT64, values);
  }
  DescriptorBuilder& real(Name name, float value) { return set(name, CUDNN_TYPE_FLOAT, value); }
  DescriptorBuilder& link(Name name, cudnnBackendDescriptor_t other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other);
  }

  CudnnDescriptor finish() {
    CAIRN_CUDNN_CALL(cudnnBackendFinalize, descriptor_.get());
    return std::move(descriptor_);
  }
  // Null where cuDNN refuses what was described.
  CudnnDescriptor try_finish() {
    return cudnnBackendFinalize(descriptor_.get()) == CUDNN_STATUS_SUCCESS ? std::move(descriptor_) : nullptr;
  }

 private:
  CudnnDescriptor descriptor_;
};

// Up to `most` values of an attribute.
template <class Value>
std::vector<Value> read_values(const CudnnDescriptor& from, cudnnBackendAttributeName_t name,
                               cudnnBackendAttributeType_t type, std::int64_t most) {
  std::vector<Value> values(most);
  std::int64_t count = 0;
  CAIRN_CUDNN_CALL(cudnnBackendGetAttribute, from.get(), name, type, most, &count, values.data());
  values.resize(std::min(count, most));
  return values;
}

inline std::int64_t count_descriptors(const CudnnDescriptor& from, cudnnBackendAttributeName_t name) {
  std::int64_t count = 0;
  CAIRN_CUDNN_CALL(cudnnBackendGetAttribute, from.get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr);
  return count;
}

// Up to `most` descriptors of an attribute. cuDNN fills in ones that the caller has made.
inline std::vector<CudnnDescriptor> read_descriptors(const CudnnDescriptor& from, cudnnBackendAttributeName_t name,
                                                     cudnnBackendDescriptorType_t type, std::int64_t most) {
  std::vector<CudnnDescriptor> descriptors(most);
  if (most == 0) return descriptors;
  std::vector<cudnnBackendDescriptor_t> places(most);
  for (std::int64_t i = 0; i < most; ++i) {
    descriptors[i] = empty_descriptor(type);
    places[i] = descriptors[i].get();
  }
  std::int64_t count = 0;
  CAIRN_CUDNN_CALL(cudnnBackendGetAttribute, from.get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                   places.data());
  descriptors.resize(std::min(count, most));
  return descriptors;
}

}  // namespace cairn
