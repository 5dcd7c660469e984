cairn_folder(ops/nn INCLUDES engine/runtime)
cairn_folder(ops/loss INCLUDES ops/nn)
cairn_folder(ops/detection INCLUDES ops/nn)
cairn_folder(ops/optim INCLUDES ops/nn engine/train)
cairn_library(ops cairn_engine)
# A CPU's kernels are slow to compile, so the ops go three at a time: a change to one rebuilds only two others.
set_target_properties(ops_nn ops_loss ops_detection ops_optim PROPERTIES UNITY_BUILD_BATCH_SIZE 3)

# A case for every op, for `cairn selftest` and for the tests. Link it whole, or the cases do not register.
cairn_folder(ops/harness INCLUDES ops/detection LINKS Eigen3::Eigen)
target_compile_options(ops_harness PRIVATE -O1)
cairn_library(selftest cairn_ops)
foreach(family nn loss detection optim)
  cairn_cases(ops/${family})
  target_link_libraries(cairn_selftest PRIVATE ops_${family}_cases)
endforeach()
