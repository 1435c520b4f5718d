SELECT @layer AS comparison, record_key, kind, column_name, expected, found FROM {findings}
