cairn_part(models cairn_ops)
