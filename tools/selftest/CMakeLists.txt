# A case for every op, for `cairn selftest` and for the tests. Link it whole, or the cases do not register.
cairn_part(selftest cairn_ops)
# The cases keep references to inputs that the trial owns, which GCC takes for references to the arguments.
target_compile_options(cairn_selftest PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-Wno-dangling-reference>)
