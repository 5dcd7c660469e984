# A case for every op, for `cairn selftest` and for the tests. Link it whole, or the cases do not register.
cairn_folder(tools/selftest/harness INCLUDES ops/nn engine)
cairn_folder(tools/selftest/cases INCLUDES tools/selftest/harness ops/detection ops/loss ops/optim)
cairn_library(selftest cairn_ops)
# The cases keep references to inputs that the trial owns, which GCC takes for references to the arguments.
target_compile_options(tools_selftest_cases PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference>)
target_compile_options(tools_selftest_harness PRIVATE -O1)
