-- `column_name` as it is written in a list of columns, where a comma separates the names.
REPLACE(REPLACE(column_name, '%', '%25'), ',', '%2C')
