# A case for every op, for `cairn selftest` and for the tests. Link it whole, or the cases do not register.
cairn_part(selftest cairn_ops)
target_compile_options(cairn_selftest PRIVATE -O1)
