SELECT COUNT(*) AS logged FROM {logged} WHERE id = @id
