ROW_NUMBER() OVER (PARTITION BY rfc, id ORDER BY load_dts DESC, issuedat DESC, updatedat DESC, uuid) = 1
