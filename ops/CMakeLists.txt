cairn_part(ops cairn_engine)
